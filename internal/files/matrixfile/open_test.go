package matrixfile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func gzipped(t *testing.T, content string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, content)
	require.NoError(t, errors.Join(err, w.Close()))
	return packed.String()
}

func bvecsRecord(values ...uint8) string { return littleEndian(int32(len(values)), values) }

func piped(content string) Options {
	return Options{Stdin: iotest.HalfReader(strings.NewReader(content))}
}

func TestEveryFormatWithGzipAndThroughAPipe(t *testing.T) {
	for name, content := range map[string]string{
		"a.npy": readFile(t, fixture("f8.npy")), "a.safetensors": readFile(t, fixture("layer.safetensors")),
		"a.parquet": readFile(t, fixture("list.parquet")), "a.csv": "x,y,z\n0,1.5,-2\n100,0.25,-128\n",
		"a.fvecs": fvecsRecord(0, 1.5, -2) + fvecsRecord(100, 0.25, -128), "a.bvecs": bvecsRecord(0, 1, 2) + bvecsRecord(100, 7, 200),
	} {
		t.Run(name, func(t *testing.T) {
			want, packed := generated['f'], gzipped(t, content[:9])+gzipped(t, content[9:])
			if name == "a.bvecs" {
				want = generated['u']
			}
			assertMatrix(t, open(t, writeFile(t, name, content), Options{}), 3, want)
			assertMatrix(t, open(t, writeFile(t, name+".gz", packed), Options{}), 3, want)
			assertMatrix(t, open(t, "-", piped(content)), 3, want)
			assertMatrix(t, open(t, "-", piped(packed)), 3, want)
			assertRefused(t, writeFile(t, name+".gz", packed[:len(packed)-5]), Options{}, "cannot unpack gzip, so it may be cut short")
		})
	}
}

func TestRecordsWithoutAName(t *testing.T) {
	assertMatrix(t, open(t, "-", piped(fvecsRecord(1, 2))), 2, []float64{1, 2})
	assertMatrix(t, open(t, "-", piped("7")), 1, []float64{7})
	// The bytes 0, 0, 0, 0 and { also start safetensors.
	brace := math.Float32frombits(0x3f80007b)
	assertMatrix(t, open(t, "-", piped(fvecsRecord(0, brace))), 2, []float64{0, float64(brace)})
	for content, want := range map[string]string{
		"": "the file is empty",
		fvecsRecord(1, 2) + fvecsRecord(3, 4)[:9]: "it is cut short",
		littleEndian([]int32{3, 7, 80, 9000}):     "looks like .ivecs",
		bvecsRecord(1, 2) + bvecsRecord(3, 4):     "could be .fvecs or .bvecs",
	} {
		_, err := Open(t.Context(), "-", piped(content))
		assertMessage(t, err, "standard input", want)
	}
}

func openAll(t *testing.T, paths ...string) *Matrix {
	m, err := OpenAll(t.Context(), paths, Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, m.Close()) })
	return m
}

func TestShardsAreOneMatrix(t *testing.T) {
	m := openAll(t, fixture("no-rows.parquet"), fixture("f4.npy"), fixture("list.parquet"), fixture("no-rows.npy"), writeFile(t, "a.csv", cleanText))
	want := slices.Concat(generated['f'], generated['f'], cleanValues)
	assertMatrix(t, m, 3, want)
	assert.Contains(t, notesOf(m), "no-rows.parquet and 1 more: Skipped the file, which has no rows.")
	assert.Contains(t, notesOf(m), "f4.npy: Read 3 files as one matrix")

	whole, err := readAll(m)
	require.NoError(t, err)
	for off := range 4 * len(want) {
		got, _ := io.ReadAll(io.NewSectionReader(m, int64(off), 29))
		require.Equal(t, littleEndian(whole)[off:min(off+29, 4*len(want))], string(got))
	}
}

func TestShardsShareAnOrigin(t *testing.T) {
	m := openAll(t, writeFile(t, "a.csv", "1073741824.5\n1073741826.5\n"), writeFile(t, "b.npy", npyFile("<f4", 1, 1, []float32{1 << 30})))
	got, err := readAll(m)
	require.NoError(t, err)
	assert.Equal(t, []float32{0, 2, -0.5}, got)
}

func TestShardsMustAgree(t *testing.T) {
	first := writeFile(t, "first.tsv", "a\tb\n1,5\t2\n")
	for content, want := range map[string]string{
		"1,5\t2\t3\n": "it has 3 columns, but " + first + " has 2", "b\ta\n1,5\t2\n": `it has the column "b" where`,
		"1.234\t2\n": "use --decimal to say which", "a\tb\n1\t2\n3\tx\n": "line 3, column 2",
	} {
		second := writeFile(t, "second.tsv", content)
		_, err := OpenAll(t.Context(), []string{first, second}, Options{})
		assertMessage(t, err, second, want)
	}
	bad := writeFile(t, "b.fvecs", fvecsRecord(1, float32(math.NaN()), 3))
	_, err := readAll(openAll(t, fixture("f4.npy"), bad))
	assertMessage(t, err, bad, "row 0, column 1 (from 0): NaN")
}

func TestAVectorBecomesARowOfItsLength(t *testing.T) {
	vector := open(t, fixture("vector.npy"), Options{})
	require.NoError(t, vector.MatchColumns(open(t, fixture("vector.npy"), Options{})))
	assert.Equal(t, 1, vector.Columns())
	require.NoError(t, vector.MatchColumns(open(t, fixture("f4.npy"), Options{})))
	assertMatrix(t, vector, 3, []float64{3, 0, 70000})
}

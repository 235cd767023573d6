package matrixfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/internal/testing/soak"
)

// layouts returns the same matrix in each kind of file, and its float32 bytes.
func layouts(t testing.TB, rows, columns int) (paths map[string]string, want []byte) {
	values := make([]float32, rows*columns)
	wide, transposed := make([]float64, len(values)), make([]float32, len(values))
	for i := range values {
		values[i] = float32(i%10007) - 5000
		wide[i], transposed[i%columns*rows+i/columns] = float64(values[i]), values[i]
	}
	var fvecs strings.Builder
	for row := range slices.Chunk(values, columns) {
		fvecs.WriteString(fvecsRecord(row...))
	}
	return map[string]string{
		"float32": writeFile(t, "a.npy", npyFile("<f4", rows, columns, values)),
		"float64": writeFile(t, "a.npy", npyFile("<f8", rows, columns, wide)),
		"fortran": writeFile(t, "a.npy", inFortranOrder(npyFile("<f4", rows, columns, transposed))),
		"fvecs":   writeFile(t, "a.fvecs", fvecs.String()),
	}, []byte(littleEndian(values))
}

func TestReadAtAnyRangeConcurrently(t *testing.T) {
	// More than one block in every layout, and a partial strip of columns.
	paths, want := layouts(t, 60_000, 19)
	for name, path := range paths {
		t.Run(name, func(t *testing.T) {
			m := open(t, path, Options{})
			check := func(off, size int) {
				p := make([]byte, size)
				n, err := m.ReadAt(p, int64(off))
				expected := want[off:min(off+size, len(want))]
				assert.True(t, bytes.Equal(expected, p[:n]), "%d bytes at %d", size, off)
				if len(expected) < size {
					assert.Equal(t, io.EOF, err)
				} else {
					assert.NoError(t, err)
				}
			}
			check(1, len(want))
			check(len(want), 1)
			var readers sync.WaitGroup
			drawn := seed.Of(t)
			for reader := range uint64(4) {
				readers.Go(func() {
					random := rand.New(rand.NewPCG(drawn, reader))
					for range 50 {
						check(random.IntN(len(want)), random.IntN(1<<random.IntN(19)))
					}
				})
			}
			readers.Wait()
			_, err := m.ReadAt(nil, -1)
			assertMessage(t, err, path, "negative offset")
		})
	}
}

func TestBadValuesNameTheirPlace(t *testing.T) {
	nan := float32(math.NaN())
	for _, c := range []struct{ name, content, want string }{
		{"a.npy", npyFile("<f8", 2, 2, []float64{1, 2, 3, math.Inf(-1)}), "row 1, column 1 (from 0): -Inf is not a finite number"},
		{"a.npy", npyFile("<f2", 1, 2, []uint16{0, 0x7e00}), "row 0, column 1 (from 0): NaN is not a finite number"},
		{"a.npy", inFortranOrder(npyFile("<f4", 2, 2, []float32{1, nan, 3, 4})), "row 1, column 0 (from 0): NaN"},
		{"a.fvecs", fvecsRecord(1, 2) + fvecsRecord(nan, 4), "row 1, column 0 (from 0): NaN"},
	} {
		path := writeFile(t, c.name, c.content)
		m := open(t, path, Options{})
		_, err := readAll(m)
		assertMessage(t, err, path, c.want)
		_, err = m.Float64s()
		assertMessage(t, err, path, c.want)
	}

	path := writeFile(t, "a.npy", npyFile("<f8", 2, 1, []float64{math.MaxFloat32, 1e39}))
	_, err := readAll(open(t, path, Options{}))
	assertMessage(t, err, path, "row 1, column 0 (from 0): 1e+39 is beyond the range of float32")
}

func TestFloat32IsNotInspected(t *testing.T) {
	values := []float32{1, float32(math.Inf(1))}
	got, err := readAll(open(t, writeFile(t, "a.npy", npyFile("<f4", 1, 2, values)), Options{}))
	require.NoError(t, err)
	assert.Equal(t, values, got)
}

func TestOriginKeepsDigits(t *testing.T) {
	const rows = 5000
	random := rand.New(rand.NewPCG(1, 2))
	var values []float64
	for range rows {
		values = append(values, 1e9+random.NormFloat64(), 50+random.NormFloat64())
	}
	m := open(t, writeFile(t, "a.npy", npyFile("<f8", rows, 2, values)), Options{})
	origin := m.Origin()
	assert.InDelta(t, 1e9, origin[0], 0.2)
	assert.Zero(t, origin[1])
	got, err := readAll(m)
	require.NoError(t, err)
	for i := 0; i < len(values); i += 2 {
		require.InDelta(t, values[i], origin[0]+float64(got[i]), 1e-6)
		require.Equal(t, float32(values[i+1]), got[i+1])
	}
}

func TestColumnOrigin(t *testing.T) {
	assert.Zero(t, columnOrigin(nil))
	assert.Zero(t, columnOrigin([]float64{255, 255, 255}), "small constant")
	assert.Zero(t, columnOrigin([]float64{4095, 4095, 4095, 0}), "mostly saturated")
	assert.Equal(t, -1e12, columnOrigin([]float64{-1e12, -1e12}), "large constant")
	assert.Equal(t, 1e9+1, columnOrigin([]float64{0, 1e9, 1e9 + 1, 1e9 + 2, 1e9 + 3}), "one sentinel")
}

func TestFileThatShrinks(t *testing.T) {
	path := writeFile(t, "a.npy", readFile(t, fixture("f4.npy")))
	m := open(t, path, Options{})
	require.NoError(t, os.Truncate(path, 130))
	_, err := readAll(m)
	assertMessage(t, err, path, "became shorter")
}

func TestFloat64sRefusesLargeMatrices(t *testing.T) {
	m := Matrix{rows: 1 << 30, shards: []shard{{path: "big", layout: layout{columns: 2}}}}
	_, err := m.Float64s()
	assertMessage(t, err, "big", "1073741824 x 2 is too large to load whole")
}

func TestMissingFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent.csv")
	_, err := Open(t.Context(), path, Options{})
	require.ErrorIs(t, err, fs.ErrNotExist)
	assert.Equal(t, 1, strings.Count(err.Error(), path))
}

func TestFlagValues(t *testing.T) {
	var o Options
	require.NoError(t, o.Header.Set("no"))
	require.NoError(t, o.Decimal.Set("comma"))
	assert.Equal(t, Options{Header: HeaderAbsent, Decimal: DecimalComma}, o)
	assert.Equal(t, "no comma", o.Header.String()+" "+o.Decimal.String())
	assert.EqualError(t, o.Header.Set("maybe"), "must be auto, yes or no")
	assert.EqualError(t, o.Decimal.Set("."), "must be auto, point or comma")
}

func BenchmarkReadAt(b *testing.B) {
	paths, want := layouts(b, 1<<15, 128)
	for name, path := range paths {
		b.Run(name, func(b *testing.B) {
			m := open(b, path, Options{})
			b.SetBytes(int64(len(want)))
			for b.Loop() {
				_, err := m.ReadAt(want, 0)
				require.NoError(b, err)
			}
		})
	}
}

func TestMatchColumns(t *testing.T) {
	data := open(t, writeFile(t, "data.csv", "id,a,b\n7,1.5,2\n"), ignoring("id"))
	for text, want := range map[string]string{
		"a,b\n1.5,2\n": "", "1.5,2\n": "", "x,y\n1.5,2\n": "",
		"1.5\n": "it has 1 column, but", "b,a\n2,1.5\n": `it has the column "b" where`,
	} {
		path := writeFile(t, "other.csv", text)
		if err := open(t, path, Options{}).MatchColumns(data); want == "" {
			assert.NoError(t, err, text)
		} else {
			assertMessage(t, err, path, want)
		}
	}
}

// countedFile counts what is read from it.
type countedFile struct {
	memoryFile
	reads, bytes uint64
}

func (c *countedFile) ReadAt(p []byte, off int64) (int, error) {
	c.reads, c.bytes = c.reads+1, c.bytes+uint64(len(p))
	return c.memoryFile.ReadAt(p, off)
}

func TestCostsGrowNoFasterThanTheFile(t *testing.T) {
	const columns = 16
	costs := func(name, content string) []uint64 {
		var before, after runtime.MemStats
		file := &countedFile{memoryFile: memoryFile{strings.NewReader(content)}}
		runtime.ReadMemStats(&before)
		m, err := load(t, name, file, len(content), Options{})
		require.NoError(t, err)
		_, err = io.Copy(io.Discard, io.NewSectionReader(m, 0, m.Rows()*columns*float32Size))
		require.NoError(t, errors.Join(err, m.Close()))
		runtime.ReadMemStats(&after)
		return []uint64{file.reads, file.bytes, after.Mallocs - before.Mallocs, after.TotalAlloc - before.TotalAlloc}
	}
	rows := soak.Pick(2000, 200_000)
	for name, content := range map[string]func(rows int) string{
		"float32.npy": func(rows int) string { return npyFile("<f4", rows, columns, make([]float32, rows*columns)) },
		"fortran.npy": func(rows int) string {
			return inFortranOrder(npyFile("<f8", rows, columns, make([]float64, rows*columns)))
		},
		"a.fvecs": func(rows int) string { return strings.Repeat(fvecsRecord(make([]float32, columns)...), rows) },
		"a.safetensors": func(rows int) string {
			size := 2 * rows * columns
			return safetensorsFile(fmt.Sprintf(`{"a":{"dtype":"F16","shape":[%d,%d],"data_offsets":[0,%d]}}`, rows, columns, size), string(make([]byte, size)))
		},
		// Only the last row shows the decimal mark, so the reader has to look ahead.
		"late.csv": func(rows int) string {
			return strings.Repeat(strings.Repeat("1,250;", columns)+"\r", rows-1) + strings.Repeat("0,5;", columns)
		},
	} {
		small, large := costs(name, content(rows)), costs(name, content(10*rows))
		// The slack is for buffers that the pool may or may not hold.
		for i, slack := range []uint64{0, 0, 100, 1 << 20} {
			assert.LessOrEqual(t, large[i], 11*small[i]+slack, "%s: %s", name, []string{"reads", "bytes read", "allocations", "bytes allocated"}[i])
		}
	}
}

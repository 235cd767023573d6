package matrixfile

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scoria-gpu/scoria/internal/testing/soak"
)

// The matrices of testdata/generate.py, by the first letter of the type.
var generated = map[byte][]float64{
	'u': {0, 1, 2, 100, 7, 200},
	'i': {0, 1, -2, 100, 7, -128},
	'f': {0, 1.5, -2, 100, 0.25, -128},
}

func TestEveryNumberType(t *testing.T) {
	for code := range strings.FieldsSeq("f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8") {
		t.Run(code, func(t *testing.T) {
			want := generated[code[0]]
			assertMatrix(t, open(t, fixture(code+".npy"), Options{}), 3, want)
			assertMatrix(t, open(t, fixture(code+"-big-fortran.npy"), Options{}), 3, want)
			assertMatrix(t, open(t, fixture("types.safetensors"), Options{Tensor: code}), 3, want)
		})
	}
}

func TestNpyForms(t *testing.T) {
	assertMatrix(t, open(t, fixture("bool.npy"), Options{}), 3, []float64{0, 1, 0, 1, 1, 0})
	assertMatrix(t, open(t, fixture("vector.npy"), Options{}), 1, []float64{3, 0, 70000})
	assertMatrix(t, open(t, fixture("version2.npy"), Options{}), 3, generated['f'])
	assertMatrix(t, open(t, fixture("version3.npy"), Options{}), 3, generated['f'])
	python2 := string(npyPreamble("|u1", "(1L, 2L)")) + "\x05\x06"
	assertMatrix(t, open(t, writeFile(t, "a.npy", python2), Options{}), 2, []float64{5, 6})
}

func TestMagicBeatsExtension(t *testing.T) {
	for _, name := range []string{"f4.npy", "layer.safetensors"} {
		assertMatrix(t, open(t, writeFile(t, "a.csv", readFile(t, fixture(name))), Options{}), 3, generated['f'])
	}
}

func TestSafetensorsChoice(t *testing.T) {
	m := open(t, fixture("layer.safetensors"), Options{})
	assert.Equal(t, []string{fixture("layer.safetensors") + `: Read "weight", the only matrix among 2 tensors.`}, m.Notes())
	assertMatrix(t, open(t, fixture("layer.safetensors"), Options{Tensor: "bias"}), 1, []float64{0, 1.5, -2})

	types := fixture("types.safetensors")
	assertRefused(t, types, Options{}, `holds 11 tensors; choose one with --tensor: "f8" (2 x 3), "i8" (2 x 3), `)
	assertRefused(t, types, Options{}, `"i2" (2 x 3) and 3 more`)
	assertRefused(t, types, Options{Tensor: "model.u2"}, `has no tensor "model.u2"; choose one with --tensor: "u2" (2 x 3)`)
}

func TestBfloat16(t *testing.T) {
	file := safetensorsFile(`{"a":{"dtype":"BF16","shape":[1,2],"data_offsets":[0,4]}}`, "\xc0\x3f\x00\xc3")
	assertMatrix(t, open(t, writeFile(t, "a", file), Options{}), 2, []float64{1.5, -128})
}

func fvecsRecord(values ...float32) string { return littleEndian(int32(len(values)), values) }

func TestFvecs(t *testing.T) {
	assertMatrix(t, open(t, writeFile(t, "a.FVECS", fvecsRecord(1, 2)+fvecsRecord(3, 4)), Options{}), 2, []float64{1, 2, 3, 4})

	// The size fits three records of the first dimension, so only reading tells.
	path := writeFile(t, "a.fvecs", fvecsRecord(1)+fvecsRecord(2, 3, 4))
	_, err := readAll(open(t, path, Options{}))
	assertMessage(t, err, path, "record 1 (from 0) has dimension 3, but record 0 has 1")
}

func TestRefusedFixtures(t *testing.T) {
	for name, want := range map[string]string{
		"cube.npy":        "has 3 axes, but a matrix has 2; save a.reshape(",
		"scalar.npy":      "holds a single number",
		"no-rows.npy":     "holds no values: its shape is 0 x 3",
		"complex.npy":     "holds complex numbers; save abs(a)",
		"object.npy":      "holds pickled Python objects; save",
		"strings.npy":     "holds strings; save",
		"dates.npy":       "holds dates or durations; save a.astype('int64')",
		"structured.npy":  "holds a structured array; save",
		"long-double.npy": "holds long doubles",
		"archive.npz":     "is a zip archive such as .npz",
		"":                "is a directory",
	} {
		assertRefused(t, fixture(name), Options{}, want)
	}
	assertRefused(t, fixture("f4.npy"), Options{Tensor: "a"}, "--tensor applies to safetensors files, but this is .npy")
	assertRefused(t, fixture("f4.npy"), Options{Ignore: []string{"1"}}, "--ignore applies to text and Parquet files, but this is .npy")
}

func TestDamagedFiles(t *testing.T) {
	npy := readFile(t, fixture("f4.npy"))
	shaped := func(shape string) string { return string(npyPreamble("<f4", shape)) }
	tensor := func(fields string) string { return safetensorsFile(`{"a":{`+fields+`}}`, "1234") }
	for _, c := range []struct{ name, content, want string }{
		{"empty.npy", "", "the file is empty"},
		{"raw.npy", "1,2,3", "does not start like a .npy file"},
		{"stub.npy", npy[:7], "expected 12 bytes for the start of a .npy header, but the file has 7"},
		{"header.npy", npy[:50], "expected 128 bytes for the .npy header alone, but the file has 50"},
		{"short.npy", npy[:150], "expected 152 bytes for 2 x 3 values of type f4, but the file has 150; it is cut short"},
		{"twice.npy", npy + npy, "but the file has 304; something else follows"},
		{"future.npy", npyMagic + "\x04" + npy[7:], "has .npy format version 4"},
		{"long.npy", npyMagic + "\x02\x00" + littleEndian(uint32(2<<20), make([]byte, 2<<20)), "header of 2097152 bytes; the limit is"},
		{"keys.npy", strings.Replace(npy, "shape", "shope", 1), "the .npy header is damaged"},
		{"negative.npy", shaped("(-1, 3)"), "the .npy header is damaged"},
		{"void.npy", strings.Replace(npy, "<f4", "|V4", 1), `unsupported type "V4"`},
		{"lying.npy", shaped("(1000000000000, 3)"), "expected 12000000000128 bytes"},
		{"overflow.npy", shaped("(4611686018427387904, 4)"), "the limit is 2^56"},
		{"wide.npy", shaped("(1, 2000000)"), "has 2000000 columns; the limit is 1048576"},

		{"stub.fvecs", "\x01", "expected 4 bytes for the dimension of record 0"},
		{"text.fvecs", "1,2,3", "is this really .fvecs?"},
		{"wide.fvecs", littleEndian(int32(maxColumns + 1)), "outside 1 to 1048576"},
		{"short.fvecs", fvecsRecord(1, 2) + fvecsRecord(3, 4)[:9], "expected 24 bytes for 2 records of dimension 2, but the file has 21"},
		{"stump.fvecs", fvecsRecord(1, 2) + "\x02", "but the file has 13"},
		{"middle.fvecs", fvecsRecord(1, 2) + fvecsRecord(3) + fvecsRecord(4, 5), "record 1 (from 0) has dimension 1, but record 0 has 2"},
		{"last.fvecs", fvecsRecord(1, 2) + fvecsRecord(3), "record 1 (from 0) has dimension 1"},

		{"stub.safetensors", "abc", "expected 8 bytes for the length"},
		{"page.safetensors", "<!doctype html>", "over the limit of 100000000; is this a safetensors file?"},
		{"header.safetensors", littleEndian(uint64(900)) + "{", "expected 908 bytes for the safetensors header alone"},
		{"json.safetensors", safetensorsFile("{\n", ""), "is not a JSON object"},
		{"none.safetensors", safetensorsFile("{}", ""), "holds no tensors"},
		{"offsets.safetensors", tensor(`"data_offsets":[4,0]`), `damaged at tensor "a"`},
		{"three.safetensors", tensor(`"data_offsets":[0,2,4]`), `damaged at tensor "a"`},
		{"twice.safetensors", safetensorsFile(`{"a":{"data_offsets":[0,0]},"a":{"data_offsets":[0,0]}}`, ""), `tensor "a" is there twice`},
		{"deep.safetensors", safetensorsFile(`{"a":`+strings.Repeat("[", 100_000), ""), "is not a JSON object"},
		{"wordy.safetensors", tensor(`"shape":[1` + strings.Repeat(",1", 2048) + `]`), `describes tensor "a" in 4109 bytes, over the limit of 4096`},
		{"short.safetensors", tensor(`"data_offsets":[0,8]`), "expected 44 bytes for 1 tensor, but the file has 40"},
		{"type.safetensors", tensor(`"dtype":"F8_E4M3","shape":[2,2],"data_offsets":[0,4]`), `unsupported type "F8_E4M3"`},
		{"cube.safetensors", tensor(`"dtype":"U8","shape":[1,2,2],"data_offsets":[0,4]`), `tensor "a" has 3 axes`},
		{"size.safetensors", tensor(`"dtype":"F32","shape":[2,2],"data_offsets":[0,4]`), "expected 16 bytes for 2 x 2 values of type F32, but it has 4"},
		{"lfs.safetensors", "version https://git-lfs.github.com/spec/v1\n", "run git lfs pull"},

		{"a.npy.gz", "\x1f\x8b\x08\x00", "cannot unpack gzip"},
		{"a.bin", littleEndian([]float32{1, math.Pi, 0}), "binary data of an unknown format"},
	} {
		t.Run(c.name, func(t *testing.T) {
			assertRefused(t, writeFile(t, c.name, c.content), Options{}, c.want)
		})
	}
}

func TestTooManyTensors(t *testing.T) {
	soak.Only(t)
	file := safetensorsFile("{"+strings.Repeat(`"":{"data_offsets":[0,0]},`, 1<<18+1), "")
	assertRefused(t, writeFile(t, "a.safetensors", file), Options{}, "more than the limit of 262144 tensors")
}

package checkpoint_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/models/internal/checkpointtest"
)

const fixture = "testdata/types.gguf"

var allTypes = []checkpoint.Type{
	checkpoint.F32, checkpoint.F16, checkpoint.BF16, checkpoint.Q8_0, checkpoint.Q4_0, checkpoint.Q4_K, checkpoint.Q6_K,
	checkpoint.Q4_1, checkpoint.Q5_0, checkpoint.Q5_1, checkpoint.Q5_K,
}

func TestGGUFFromLlamaCpp(t *testing.T) {
	c := open(t, fixture)
	assert.Nil(t, c.Config)
	assert.Equal(t, checkpoint.Metadata{
		"general.architecture": "llama", "general.alignment": int64(64),
		"u8": int64(200), "i8": int64(-100), "u16": int64(60000), "i16": int64(-30000),
		"u32": int64(4e9), "i32": int64(-2e9), "u64": int64(1 << 40), "i64": int64(-1 << 40),
		"f32": 1.5, "f64": 0.1, "bool": true,
		"strings": []string{"a", "", "né"}, "integers": []int64{1, -2}, "floats": []float64{0.5, -2},
	}, c.Metadata)
	for i, size := range []int{2048, 1024, 1024, 544, 288, 288, 420, 320, 352, 384, 352} {
		kind := allTypes[i]
		assertHolds(t, c, checkpointtest.Tensor{Name: string(kind), Type: kind, Shape: []int{2, 256}, Data: bytes.Repeat([]byte{byte(i + 1)}, size)})
	}
	assert.True(t, c.Has("Q2_K"))
	_, err := c.Tensor("Q2_K")
	assert.ErrorContains(t, err, `tensor "Q2_K" has the unsupported type "Q2_K"; the supported types are [BF16 F16 F32 Q4_0`)
}

func TestGGUFRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	tensors := []checkpointtest.Tensor{vector(t, "odd", 1, 2, 3)}
	for _, kind := range allTypes {
		tensors = append(tensors, checkpointtest.Random(t, random, string(kind), kind, 1, 2, 3, 256))
	}
	for _, version := range []byte{2, 3} {
		file := checkpointtest.GGUF(t, map[string]any{"flags": []bool{true, false}}, tensors...)
		file[4] = version
		c := open(t, writeFile(t, t.TempDir(), "a.gguf", file))
		assertHolds(t, c, tensors...)
		assert.Equal(t, checkpoint.Metadata{"flags": []bool{true, false}}, c.Metadata)
	}
}

func TestMetadata(t *testing.T) {
	m := open(t, checkpointtest.WriteGGUF(t, map[string]any{"n": 7})).Metadata
	for key, want := range map[string]int64{"n": 7, "absent": 9} {
		got, err := checkpoint.GetOr[int64](m, key, 9)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := checkpoint.Get[int64](m, "absent")
	assert.EqualError(t, err, "the GGUF metadata has no absent")
	_, err = checkpoint.GetOr(m, "n", "")
	assert.EqualError(t, err, "the GGUF metadata n is of type int64, not string")
}

// fields joins the fields of a header: an int has 64 bits, and a string starts with its length.
func fields(values ...any) []byte {
	var out []byte
	for _, value := range values {
		switch value := value.(type) {
		case int:
			out = binary.LittleEndian.AppendUint64(out, uint64(value))
		case string:
			out = slices.Concat(out, fields(len(value)), []byte(value))
		default:
			out, _ = binary.Append(out, binary.LittleEndian, value)
		}
	}
	return out
}

func damagedGGUF(t testing.TB) map[string][]byte {
	type u32 = uint32
	header := func(tensors, keys int, rest ...any) []byte {
		return fields([]byte("GGUF"), u32(3), tensors, keys, fields(rest...))
	}
	padding := make([]byte, 256)
	tensor := func(name string, length any, kind u32, offset int) []byte {
		return fields(name, u32(1), length, kind, offset)
	}
	return map[string][]byte{
		"does not start like a GGUF file":                  checkpointtest.Safetensors(t),
		"is a Git LFS pointer":                             []byte("version https://git-lfs.github.com/spec/v1\n"),
		"GGUF version 1 is not supported":                  fields([]byte("GGUF"), u32(1), padding),
		"GGUF version 4 is not supported":                  fields([]byte("GGUF"), u32(4), padding),
		"claims 65537 metadata keys, over the limit":       header(0, 65537),
		"big-endian GGUF":                                  fields([]byte("GGUF\x00\x00\x00\x03"), padding),
		"the file ends at byte 10, within its header":      header(0, 0)[:10],
		"claims 1073741824 tensors, over the limit":        header(1<<30, 0),
		"claims 18446744073709551615 metadata keys":        header(0, -1),
		"claims 200000 tensors, but only 8 bytes follow":   header(200_000, 0),
		"claims 16000000 bytes of text, but only":          header(0, 1, 16_000_000),
		`key 0 "k": claims 4000000 array elements, but`:    header(0, 1, "k", u32(9), u32(8), 4_000_000),
		"unknown value type 13":                            header(0, 1, "k", u32(13)),
		"arrays of arrays":                                 header(0, 1, "k", u32(9), u32(9), 1, padding),
		`key 1 "k": the key is there twice`:                header(0, 2, "k", u32(7), true, "k", u32(7), true),
		"general.alignment is 0":                           header(0, 1, "general.alignment", u32(4), u32(0)),
		"general.alignment is 24":                          header(0, 1, "general.alignment", u32(4), u32(24)),
		"is one of 3 parts":                                header(0, 1, "split.count", u32(2), uint16(3)),
		`tensor 0 "a": claims 4000000000 axes`:             header(1, 0, "a", u32(4e9)),
		`"a" has the impossible shape [-1]`:                header(1, 0, tensor("a", -1, 0, 0), padding),
		"impossible shape [1073741824 1073741824 1073741":  header(1, 0, "a", u32(3), 1<<30, 1<<30, 1<<30, u32(0), 0, padding),
		"has rows of 48 values, but Q8_0 stores blocks of": header(1, 0, tensor("a", 48, 8, 0), padding),
		`"a" has the offset 4,`:                            header(1, 0, tensor("a", 1, 0, 4), padding),
		`"a" has the offset -32,`:                          header(1, 0, tensor("a", 1, 0, -32), padding),
		`"a" ends at byte 4064, but the file has 313`:      header(1, 0, tensor("a", 1000, 0, 0), padding),
		"ends at byte 9223372036854775844":                 header(1, 0, "a", u32(0), u32(0), int64(math.MaxInt64-31), padding),
		`tensors "a" and "b" overlap`:                      header(2, 0, tensor("a", 9, 0, 0), tensor("b", 1, 0, 32), padding),
		`tensor "a" is there twice`:                        header(2, 0, tensor("a", 1, 0, 0), tensor("a", 1, 0, 32), padding),
	}
}

func TestDamagedGGUF(t *testing.T) {
	for want, content := range damagedGGUF(t) {
		assertRefused(t, writeFile(t, t.TempDir(), "a.gguf", content), want)
	}
}

func TestEveryCutOfGGUF(t *testing.T) {
	whole := checkpointtest.GGUF(t, map[string]any{"tokens": []string{"a", "b"}}, vector(t, "a", make([]float32, 8)...))
	folder := t.TempDir()
	for size := len("GGUF"); size < len(whole); size++ {
		assertRefused(t, writeFile(t, folder, "a.gguf", whole[:size]), "cut short")
	}
}

func TestTheHeaderIsBounded(t *testing.T) {
	const length = 16 * units.MiB
	path := writeFile(t, t.TempDir(), "a.gguf", fields([]byte("GGUF"), uint32(3), 0, 1, "k", uint32(9), uint32(8), 9))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	for range 9 { // strings, each a hole in the file
		_, err = file.Write(fields(length))
		require.NoError(t, err)
		info, err := file.Stat()
		require.NoError(t, err)
		require.NoError(t, os.Truncate(path, info.Size()+length))
	}
	require.NoError(t, file.Close())
	_, err = checkpoint.Open(path)
	assert.ErrorContains(t, err, "the header is over the limit of 128 MiB")
}

// In a large file a false length fits, so only the limits keep it from being read.
func TestLargeFileThatLies(t *testing.T) {
	start := fields([]byte("GGUF"), uint32(3), 0, 1, "k")
	for want, content := range map[string][]byte{
		"claims 30000000 bytes of text, over the limit":  fields(start, uint32(8), 30_000_000),
		"claims 30000000 array elements, over the limit": fields(start, uint32(9), uint32(0), 30_000_000),
		"is not a JSON object":                           fields(30_000_000),
	} {
		folder := checkpointtest.WriteFolder(t, struct{}{}, nil)
		path := writeFile(t, folder, checkpoint.WeightsFile, content)
		require.NoError(t, os.Truncate(path, 32*units.MiB))
		if strings.Contains(want, "JSON") {
			path = folder
		}
		assertRefused(t, path, want)
	}
}

func FuzzGGUF(f *testing.F) {
	whole, err := os.ReadFile(fixture)
	require.NoError(f, err)
	f.Add(whole)
	f.Add(checkpointtest.GGUF(f, map[string]any{"tokens": []string{"a"}}, vector(f, "a", 1), vector(f, "b", 2)))
	for _, content := range damagedGGUF(f) {
		f.Add(content)
	}
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, content []byte) { checkAnyCheckpoint(t, writeFile(t, folder, "a.gguf", content)) })
}

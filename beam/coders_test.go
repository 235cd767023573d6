package scoriabeam

import (
	"bytes"
	"encoding/hex"
	"reflect"
	"strings"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/matrix"
)

const onePartialBytes = "02 02 000000000000f03f 02 0300000000000000 02 00000000000000c0 000000000000e03f"

var onePartial = cluster.Partial{Version: 1, Centroids: []float64{1}, Counts: []int64{3}, Offsets: []float64{-2}, Inertia: 0.5}

// version1 must decode for ever. Do not edit its bytes: add a version.
var version1 = []struct {
	value any
	bytes string
}{
	{Text{"a", "é\xff"}, "01 02 61 06 c3a9ff"},
	{Vector{"a", []float32{1, -2}}, "01 02 61 04 0000803f 000000c0"},
	{Neighbours{"a", []Neighbour{{70, 1 << 32, 0.5}}}, "01 02 61 02 8c01 0000000001000000 000000000000e03f"},
	{Centroids{1, []float64{1, -2}}, "01 02 04 000000000000f03f 00000000000000c0"},
	{Labels{1, 2, []uint32{3}}, "01 02 0200000000000000 02 03000000"},
	{onePartial, "01" + onePartialBytes},
	{
		shardFile{1, "p", stamp{2, 3}, "l", matrix.Options{Tensor: "t", Header: "h", Decimal: "d", Columns: []string{"c"}, Ignore: []string{"i"}}},
		"01 02 0270 0200000000000000 0300000000000000 026c 0274 0268 0264 02 0263 02 0269",
	},
	{sample{2, 1, "p", []float64{1}}, "01 04 02 0270 02 000000000000f03f"},
	{part{2, onePartial}, "01 04" + onePartialBytes},
	{parts{[]part{{2, onePartial}}}, "01 02 04" + onePartialBytes},
}

func TestCodersKeepVersion1(t *testing.T) {
	require.Len(t, version1, len(codedTypes))
	for i, c := range version1 {
		kind := reflect.TypeOf(c.value)
		t.Run(kind.Name(), func(t *testing.T) {
			require.IsType(t, codedTypes[i], c.value)
			pinned, err := hex.DecodeString(strings.ReplaceAll(c.bytes, " ", ""))
			require.NoError(t, err)
			var stream bytes.Buffer
			require.NoError(t, beam.NewElementEncoder(kind).Encode(c.value, &stream))
			assert.Equal(t, append([]byte{byte(len(pinned))}, pinned...), stream.Bytes(), "Beam puts the length first")
			decoded, err := beam.NewElementDecoder(kind).Decode(&stream)
			require.NoError(t, err)
			assert.Equal(t, c.value, decoded)

			for end := range pinned {
				_, err := decode(kind, pinned[:end])
				assert.ErrorContains(t, err, "damaged")
			}
			_, err = decode(kind, append(pinned, 0))
			assert.ErrorContains(t, err, "damaged")
			pinned[0] = 2
			_, err = decode(kind, pinned)
			assert.ErrorContains(t, err, "has version 2, and this release reads 1")
		})
	}
}

// A field that another package adds would otherwise be dropped on its way to the workers.
func TestCodersKnowEveryFieldOfOtherPackages(t *testing.T) {
	for _, value := range []any{onePartial, version1[6].value.(shardFile).Format} {
		for field, v := range reflect.ValueOf(value).Fields() {
			assert.False(t, field.IsExported() && v.IsZero(), "no coder has %T.%s", value, field.Name)
		}
	}
}

func TestCodersRefuseImpossibleLengths(t *testing.T) {
	for _, length := range []string{"01", "feffffffffffffff7f", "ffffffffffffffffffffff"} {
		encoded, err := hex.DecodeString("0100" + length)
		require.NoError(t, err)
		_, err = decode(reflect.TypeFor[Vector](), encoded)
		assert.ErrorContains(t, err, "damaged")
	}
}

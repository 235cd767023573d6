package checkpoint_test

import (
	"encoding/binary"
	"io"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/models/internal/checkpointtest"
)

func TestFiveBitBlocksComeAsEightBitOnes(t *testing.T) {
	const blocks = 5000
	random := rand.New(rand.NewPCG(1, 2))
	var narrow, wide []byte
	for range blocks {
		scale := binary.LittleEndian.AppendUint16(nil, uint16(random.Uint32()))
		narrow, wide = append(narrow, scale...), append(wide, scale...)
		var fifth uint32
		var low [16]byte
		for i := range 32 {
			stored := random.IntN(32)
			fifth |= uint32(stored/16) << i
			low[i%16] |= byte(stored%16) << (i / 16 * 4)
			wide = append(wide, byte(stored-16))
		}
		narrow = append(binary.LittleEndian.AppendUint32(narrow, fifth), low[:]...)
	}
	path := checkpointtest.WriteGGUF(t, nil, checkpointtest.Tensor{Name: "w", Type: "Q5_0", Shape: []int{blocks, 32}, Data: narrow})
	c := open(t, path)
	assertHolds(t, c, checkpointtest.Tensor{Name: "w", Type: checkpoint.Q8_0, Shape: []int{blocks, 32}, Data: wide})

	tensor, err := c.Tensor("w")
	require.NoError(t, err)
	for _, span := range [][2]int{{0, len(wide)}, {1, 2}, {33, 35}, {35, len(wide) - 1}} {
		got := make([]byte, span[1]-span[0])
		_, err := tensor.Data.ReadAt(got, int64(span[0]))
		require.NoError(t, err)
		assert.Equal(t, wide[span[0]:span[1]], got, span)
	}
	require.NoError(t, os.Truncate(path, 1000))
	_, err = tensor.Data.ReadAt(wide, 0)
	assert.ErrorIs(t, err, io.EOF)
}

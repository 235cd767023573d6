package ops

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

func ownedBy[T Element](g rig, values []T, shape ...int) *OwnedTensor {
	g.t.Helper()
	x, err := FromSlice(g.Memory(), values, shape...)
	require.NoError(g.t, err)
	g.t.Cleanup(func() { require.NoError(g.t, x.Close()) })
	return x
}

func readsBack[T Element](g rig, x Tensor, want ...T) {
	g.t.Helper()
	got, err := ToSlice[T](g.t.Context(), x)
	require.NoError(g.t, err)
	require.Equal(g.t, append([]T{}, want...), got)
}

func makesTheTrip[T Element](g rig, described string, a, b, c T) {
	g.t.Helper()
	x := ownedBy(g, []T{a, b, c, c, a, a}, -1, 3)
	require.Equal(g.t, described, x.String())
	readsBack(g, x.Tensor, a, b, c, c, a, a)
	readsBack(g, x.Transpose(0, 1), a, c, b, a, c, a)
	readsBack(g, x.Slice(0, 0, 1).SliceStep(1, 0, 3, 2), a, c)
	readsBack[T](g, x.Slice(0, 1, 1))
}

func TestSlicesMakeTheTrip(t *testing.T) {
	type celsius float32
	g, word := newRig(t), map[bool]string{false: "32", true: "64"}[math.MaxInt > math.MaxInt32]
	makesTheTrip(g, "bool[2 3]", true, false, true)
	makesTheTrip[int8](g, "i8[2 3]", -128, 1, 127)
	makesTheTrip[uint8](g, "u8[2 3]", 0, 1, 255)
	makesTheTrip[int16](g, "i16[2 3]", -300, 1, 2)
	makesTheTrip[uint16](g, "u16[2 3]", 60000, 1, 2)
	makesTheTrip[int32](g, "i32[2 3]", math.MinInt32, 1, 2)
	makesTheTrip[uint32](g, "u32[2 3]", math.MaxUint32, 1, 2)
	makesTheTrip[int64](g, "i64[2 3]", math.MinInt64, 1, 2)
	makesTheTrip[uint64](g, "u64[2 3]", math.MaxUint64, 1, 2)
	makesTheTrip(g, "i"+word+"[2 3]", math.MinInt, 1, 2)
	makesTheTrip[uint](g, "u"+word+"[2 3]", math.MaxUint, 1, 2)
	makesTheTrip[uintptr](g, "u"+word+"[2 3]", 7, 1, 2)
	makesTheTrip[celsius](g, "f32[2 3]", 36.6, -1, 2)
	makesTheTrip(g, "f64[2 3]", math.Pi, -1, 2)
	makesTheTrip[complex64](g, "f32[2 3 2]", 1+2i, 3, 4i)
	makesTheTrip(g, "f64[2 3 2]", 1+2i, 3, 4i)

	readsBack[int16](g, ownedBy(g, []int16{5}).Broadcast(3), 5, 5, 5)
	readsBack[float32](g, ownedBy(g, []float32{}, 0, 4).Tensor)
	readsBack(g, NewTensor(ownedBy(g, []uint8{0, 2}, 2), Bool, 2), false, true)

	halves, sums := ownedBy(g, []uint16{0x3c00, 0x4000, 0xc000}, 3), NewTensor(ownedBy(g, make([]uint16, 3), 3), F16, 3)
	g.run(func(r *pipeline.Recorder) { Add(r, NewTensor(halves, F16, 3), Full(r, F16, 1)).Into(r, sums) })
	readsBack[uint16](g, sums, 0x4000, 0x4200, 0xbc00)
}

func TestToSliceReadsALongViewInPieces(t *testing.T) {
	inShareOf(t, swiftShader)
	const rows, columns, step = 3, mostStridedRead/8 + 1000, 1001
	g, values := newRig(t), make([]int64, rows*columns)
	for i := range values {
		values[i] = int64(i)
	}
	var want []int64
	for column := 5; column < columns; column += step {
		want = append(want, int64(column), int64(column+2*columns))
	}
	readsBack(g, ownedBy(g, values, rows, columns).SliceStep(0, 0, rows, 2).SliceStep(1, 5, columns, step).T(), want...)
}

func TestSlicesRefuseMistakes(t *testing.T) {
	g := newRig(t)
	failed, err := FromSlice(g.Memory(), []float32{1, 2})
	assert.EqualError(t, err, "ops: FromSlice of 2 values of float32: they cannot have the shape []; that of a vector is -1")
	g.refuses(err.Error(), func(r *pipeline.Recorder) { Neg(r, failed.Tensor) })
	assert.NoError(t, failed.Close())
	_, err = FromSlice(nil, []bool{true})
	assert.ErrorContains(t, err, "the memory manager is nil")

	x, closed := ownedBy(g, []float32{1, 2, 3}, 3), ownedBy(g, []float32{1})
	require.NoError(t, closed.Close())
	var result Tensor
	require.NoError(t, g.onlyRecords(func(r *pipeline.Recorder) { result = Neg(r, x.Tensor) }))
	for want, tensor := range map[string]Tensor{
		"ToSlice of i32[3] to []float32: nothing is converted": NewTensor(x, I32, 3),
		"q8_0[2 32] to []float32: nothing is converted":        g.weights(Q8_0, 2, 32, 1).Tensor,
		"keep it with Into":      result,
		"the zero value":         {},
		"it has no slice [0:4]":  x.Slice(0, 0, 4),
		"too much for a slice":   x.Slice(0, 0, 1).Broadcast(maxElements),
		memory.ErrClosed.Error(): closed.Tensor,
	} {
		_, err := ToSlice[float32](t.Context(), tensor)
		assert.ErrorContains(t, err, want)
	}
	_, err = ToSlice[complex64](t.Context(), x.Tensor)
	assert.ErrorContains(t, err, "a last axis of length 2")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = ToSlice[float32](cancelled, x.Tensor)
	assert.ErrorIs(t, err, context.Canceled)
}

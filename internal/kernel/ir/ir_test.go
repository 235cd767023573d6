package ir

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// What kernels compute is tested through package ops, on drivers whose validation layer also runs spirv-val on each module.

func TestMistakesStayInTheKernel(t *testing.T) {
	for want, build := range map[string]func(k *Kernel){
		"has a f32 where it needs a u32":   func(k *Kernel) { k.Local().Add(k.Const(F32, N(1))) },
		"where it needs 4 lanes":           func(k *Kernel) { k.Buffer(0).Load(N(0), 4).Add(k.Buffer(0).Load(N(0), 2)) },
		"takes the bits of a u32 as a f64": func(k *Kernel) { k.Local().As(F64) },
		"breaks outside a loop":            func(k *Kernel) { k.BreakIf(k.Local().To(Bool)) },
		"gives instruction":                func(k *Kernel) { k.Local().To(U64).Sqrt() },
		"from a block that has ended": func(k *Kernel) {
			var inner Value
			k.If(k.Local().To(Bool), func() { inner = k.Local().Add(N(2)) })
			k.Buffer(0).Store(N(0), inner)
		},
	} {
		k := NewKernel(64)
		build(k)
		assert.ErrorContains(t, k.Err(), want)
	}
}

func TestEqualValuesAreSharedOnlyWhereBothCanBeSeen(t *testing.T) {
	k := NewKernel(64)
	outer := k.Local().Add(N(2))
	var inner Value
	k.If(k.Local().To(Bool), func() {
		assert.Equal(t, outer, k.Local().Add(N(2)))
		inner = k.Local().Add(N(3))
	})
	assert.NotEqual(t, inner, k.Local().Add(N(3)))
	assert.NotEqual(t, k.Buffer(0).Load(outer, 1), k.Buffer(0).Load(outer, 1), "memory may change")
	require.NoError(t, k.Err())
}

func TestParamsBecomeLiteralsWhenRoomRunsOut(t *testing.T) {
	params := Params{Room: 2}
	all := []Param{params.Add(7), params.Stride(1), params.Stride(8), params.Add(9)}
	assert.Equal(t, []Param{{Word: 1}, {Literal: 1}, {Word: 2}, {Literal: 9}}, ListOf(all).All())
	assert.Equal(t, []uint32{7, 8}, params.Words)
}

package gomlx

import (
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/stretchr/testify/assert"
)

func TestABiasHasItsHeadsFirstInEitherLayout(t *testing.T) {
	b, _ := open(t)
	const no = -1e4
	// The first head looks at the first key from both queries, and the second at the second.
	bias := [][][][]float32{{{{0, no}, {0, no}}, {{no, 0}, {no, 0}}}}
	got := run(b, func(f compute.Function, in values) values {
		q, v := must(f.Constant(make([]float32, 4), 1, 2, 2, 1)), must(f.Constant([]float32{1, 2}, 1, 2, 1, 1))
		result, _, err := f.FusedScaledDotProductAttention(q, v, v, compute.AttentionAxesLayoutBSHD, &compute.ScaledDotProductAttentionConfig{Bias: in[0]})
		return one(result, err)
	}, bias)
	assert.Equal(t, []any{[][][][]float32{{{{1}, {2}}, {{1}, {2}}}}}, got)
}

func TestOtherFormsOfMaskAreLeftToGoMLX(t *testing.T) {
	const batch, heads, queries, keys = 2, 3, 4, 5
	b, _ := open(t)
	f := b.Builder("masks").Main()
	zeroes := func(lengths ...int) compute.Value {
		return must(f.Parameter("", shapes.Make(dtypes.Float32, lengths...), nil))
	}
	q, k := zeroes(batch, queries, heads, 1), zeroes(batch, keys, heads, 1)
	attend := func(o compute.ScaledDotProductAttentionConfig) error {
		_, _, err := f.FusedScaledDotProductAttention(q, k, k, compute.AttentionAxesLayoutBSHD, &o)
		return err
	}
	for _, lengths := range [][]int{{}, {keys}, {queries, keys}, {batch, 1, keys}, {batch, queries, heads, keys}} {
		assert.NoError(t, attend(compute.ScaledDotProductAttentionConfig{Mask: zeroes(lengths...)}), lengths)
	}
	assert.NoError(t, attend(compute.ScaledDotProductAttentionConfig{Bias: zeroes(1, heads, queries, keys)}))
	assert.ErrorIs(t, attend(compute.ScaledDotProductAttentionConfig{Mask: zeroes(batch, keys)}), compute.ErrNotImplemented)
}

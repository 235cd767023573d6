package gomlx

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/scoria-gpu/scoria/ops"
)

// longestHead is that which ops.Attention takes.
const longestHead = 256

// biasInput is the one input whose heads come before its queries in either layout.
const biasInput = 4

// attention has its operands as [batch, heads, tokens, dim].
type attention struct {
	q, k, v, mask, bias, queries, keys tensor
	scale                              float64
	isCausal                           bool
}

// FusedScaledDotProductAttention gives no state for a gradient, so GoMLX differentiates its own form of it.
func (f *function) FusedScaledDotProductAttention(q, k, v compute.Value, layout compute.AttentionAxesLayout, given *compute.ScaledDotProductAttentionConfig) (compute.Value, []compute.Value, error) {
	o, heads := *cmp.Or(given, new(compute.ScaledDotProductAttentionConfig)), layout.HeadsAxis()
	c := f.call(compute.OpTypeFusedScaledDotProductAttention, q, k, v).optionally(o.Mask, o.Bias, o.QuerySeqLen, o.KeyValueSeqLen)
	result, err := c.gives(func() (shapes.Shape, error) { return attentionShape(shapesOf(c.inputs...), layout) },
		func(e *emitter, in []tensor) tensor {
			for i, t := range in[:5] {
				if rankOf(t) == 3 { // [batch, queries, keys]
					in[i] = t.Reshape(slices.Insert(t.Shape(), 1, 1)...)
				} else if rankOf(t) == 4 && i != biasInput {
					in[i] = t.Transpose(1, heads)
				}
			}
			a := attention{in[0], in[1], in[2], in[3], in[4], in[5], in[6], cmp.Or(o.Scale, 1/math.Sqrt(float64(shapeOf(q).Dim(3)))), o.Causal}
			return a.record(e).Transpose(1, heads)
		})
	return result, nil, err
}

func attentionShape(all []shapes.Shape, layout compute.AttentionAxesLayout) (shapes.Shape, error) {
	q, k, v, heads := all[0], all[1], all[2], layout.HeadsAxis()
	if q.Rank() != 4 || k.Rank() != 4 || v.Rank() != 4 || k.DType != q.DType || v.DType != q.DType || k.Dim(0) != q.Dim(0) || k.Dim(3) != q.Dim(3) ||
		!slices.Equal(k.Dimensions[:3], v.Dimensions[:3]) || k.Dim(heads) == 0 || q.Dim(heads)%k.Dim(heads) != 0 {
		return q, fmt.Errorf("%v, %v and %v are no queries, keys and values in the layout %v", q, k, v, layout)
	}
	scores := []int{q.Dim(0), q.Dim(heads), q.Dim(3 - heads), k.Dim(3 - heads)}
	if err := cmp.Or(checkAdded(all[3], q.DType, scores, heads), checkAdded(all[biasInput], q.DType, scores, 1)); err != nil {
		return q, err
	}
	for _, lengths := range all[5:] {
		if lengths.Ok() && !lengths.Equal(shapes.Make(dtypes.Int32, q.Dim(0))) {
			return q, fmt.Errorf("%v is not an Int32 for each of %d sequences", lengths, q.Dim(0))
		}
	}
	return shapes.Make(q.DType, q.Dim(0), q.Dim(1), q.Dim(2), v.Dim(3)), checkFloat(q)
}

// checkAdded takes a mask or a bias, and the axis of its heads if it has four. GoMLX has more forms of
// them, such as [batch, keys], and builds the attention from other operations if it is told that one is not implemented.
func checkAdded(added shapes.Shape, dtype dtypes.DType, scores []int, heads int) error {
	if !added.Ok() {
		return nil
	} else if added.Rank() > 4 || added.DType != dtype && added.DType != dtypes.Bool {
		return fmt.Errorf("%v is no mask or bias for scores of %v", added, dtype)
	}
	axes := [][]int{{}, {3}, {2, 3}, {0, 2, 3}, {0, heads, 3 - heads, 3}}[added.Rank()]
	for i, n := range added.Dimensions {
		if n != 1 && n != scores[axes[i]] {
			return notImplemented("a mask or bias of %v in the place of %v", added, pick(scores, axes))
		}
	}
	return nil
}

func (a attention) record(e *emitter) (result tensor) {
	lengths := a.q.Shape()
	if isSingleOrHalf(a.q) && isAbsent(a.mask) && isAbsent(a.bias) && lengths[3] <= longestHead && lengths[3] == a.v.Shape()[3] {
		o := ops.AttentionOptions{Scale: float32(a.scale), Causal: a.isCausal}
		if a.isCausal {
			o.Positions = ops.Full(e.r, ops.U32, 0, lengths[0])
		}
		if !isAbsent(a.keys) {
			o.Lengths = e.cast(ops.Maximum(e.r, a.keys, e.number(a.keys, 0)), ops.U32)
		}
		result = ops.Attention(e.r, a.q, a.k, a.v, o).Transpose(1, 2)
	} else {
		result = a.throughScores(e)
	}
	if isAbsent(a.queries) {
		return result
	}
	return e.where(ops.Less(e.r, ops.Iota(e.r, ops.I32, 0, lengths[2], 1), a.queries.Reshape(-1, 1, 1, 1)), result, e.number(result, 0))
}

// throughScores stores them, and so takes any mask.
func (a attention) throughScores(e *emitter) tensor {
	q, k := a.q.Shape(), a.k.Shape()
	batch, heads, queries, kvHeads, keys := q[0], q[1], q[2], k[1], k[2]
	grouped := func(t tensor) tensor {
		return t.Reshape(batch, kvHeads, t.Shape()[1]/kvHeads, t.Shape()[2], t.Shape()[3])
	}
	scores := e.times(e.matMul(grouped(a.q), grouped(a.k).T()).Reshape(batch, heads, queries, keys), a.scale)
	hidden, key := e.extreme(scores, false), ops.Iota(e.r, ops.I32, 0, keys)
	for _, t := range []tensor{a.bias, a.mask} {
		if t.DType() == ops.Bool {
			scores = e.where(t, scores, hidden)
		} else if !isAbsent(t) {
			scores = e.add(scores, t)
		}
	}
	if a.isCausal {
		scores = e.where(ops.Greater(e.r, key, ops.Iota(e.r, ops.I32, 0, queries, 1)), hidden, scores)
	}
	if !isAbsent(a.keys) {
		scores = e.where(ops.Less(e.r, key, a.keys.Reshape(-1, 1, 1, 1)), scores, hidden)
	}
	return e.matMul(e.softmax(scores).Reshape(batch, kvHeads, heads/kvHeads, queries, keys), grouped(a.v)).Reshape(batch, heads, queries, -1)
}

// FusedRoPE is one fused kernel for the turned part. It cannot be ops.Rotary, which computes the angles that this is given.
func (f *function) FusedRoPE(x, cos, sin compute.Value, config compute.FusedRoPEConfig) (compute.Value, error) {
	s, table := shapeOf(x), shapeOf(cos)
	return f.call(compute.OpTypeFusedRoPE, x, cos, sin).gives(func() (shapes.Shape, error) { return shapeinference.FusedRoPE(s, table, shapeOf(sin), config) },
		func(e *emitter, in []tensor) tensor {
			last, tokens, pairs := s.Rank()-1, fromStart(s, config.SeqAxis)[0], table.Dim(-1)
			axes := append(upTo(table.Rank()-1), last)
			if table.Rank() == 2 {
				axes[0] = tokens
			}
			// The two of a pair lie along a new axis.
			within, start, end := last, config.DimStart, config.DimStart+2*pairs
			if config.Interleaved {
				within++
			}
			angles := slices.Insert(placed(s.Rank(), axes, table.Dimensions...), within, 1)
			part := in[0].Slice(last, start, end)
			both := e.reshape(part, slices.Insert(append(slices.Clone(s.Dimensions[:last]), pairs), within, 2)...)
			first, second := e.wide(both.Slice(within, 0, 1)), e.wide(both.Slice(within, 1, 2))
			c, sine := in[1].Reshape(angles...), e.wide(in[2].Reshape(angles...))
			if config.Inverse {
				sine = ops.Neg(e.r, sine)
			}
			isSecond := ops.Iota(e.r, ops.U32, within, placed(s.Rank()+1, []int{within}, 2)...)
			turned := e.add(e.mul(e.wide(both), c), e.mul(e.where(isSecond, first, ops.Neg(e.r, second)), sine))
			if turned = e.cast(turned, part.DType()).Reshape(part.Shape()...); 2*pairs == s.Dim(-1) {
				return turned
			}
			return ops.Concat(e.r, last, in[0].Slice(last, 0, start), turned, in[0].Slice(last, end, s.Dim(-1)))
		})
}

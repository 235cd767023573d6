package benchmark

import (
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// sumError is the part of its terms' magnitudes that an f32 sum of a few thousand may be off by.
const sumError = 0x1p-17

var (
	// Both are a [m, k] times the transpose of b [n, k].
	matMul = operation{"matmul", "m n k", []string{"matmul"}, func(c Case, n []int) task {
		first := c.dtype
		if c.rounding != exact {
			first = ops.F32
		}
		t := product(c, first, n[0], n[1], n[2])
		t.inF16 = first == ops.F16 || c.rounding != exact
		return t
	}}
	matVec = operation{"matmul", "m n k", []string{"matvec"}, func(c Case, n []int) task { return product(c, ops.F32, n[0], n[1], n[2]) }}

	attention = operation{"causal_attention", "heads kv_heads queries keys dim", []string{"attention", "attention_merge"}, attend}
)

func product(c Case, first ops.DType, m, n, k int) task {
	a, b := random(1, first, m, k), random(2, c.dtype, n, k)
	var options []ops.MatMulOption
	var noise float64 // of one term, several times over; it adds up as a random walk
	switch c.rounding {
	case toF16:
		options, noise = append(options, ops.AllowF16()), 0x1p-8
	case toInt8:
		options, noise = append(options, ops.AllowF16(), ops.AllowInt8()), 0x1p-5
	}
	return task{
		inputs: []array{a, b}, output: shaped(ops.F32, m, n), flops: 2 * float64(m) * float64(n) * float64(k),
		record: func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor {
			return ops.MatMul(r, in[0], in[1].T(), options...)
		},
		want: func(i int) (float64, float64) {
			terms := times(a.row(i/n), b.row(i%n))
			value, bound := sum(terms)
			squares, _ := sum(times(terms, terms))
			return value, bound + noise*math.Sqrt(squares)
		},
	}
}

func times(a, b []float64) []float64 {
	products := make([]float64, len(a))
	for i := range a {
		products[i] = a[i] * b[i]
	}
	return products
}

func sum(terms []float64) (value, bound float64) {
	for _, x := range terms {
		value, bound = value+x, bound+sumError*math.Abs(x)
	}
	return value, bound
}

func softmaxOf(scores []float64) []float64 {
	weights, top, total := make([]float64, len(scores)), slices.Max(scores), 0.0
	for i, s := range scores {
		weights[i] = math.Exp(s - top)
		total += weights[i]
	}
	for i := range weights {
		weights[i] /= total
	}
	return weights
}

// attend has the last query see every key.
func attend(c Case, n []int) task {
	const sharpness = 16 // without it, all keys would weigh about the same
	heads, kvHeads, queries, keys, dim := n[0], n[1], n[2], n[3], n[4]
	q := random(1, ops.F32, 1, heads, queries, dim).spreadOver(sharpness)
	k, v := random(2, c.dtype, 1, kvHeads, keys, dim), random(3, c.dtype, 1, kvHeads, keys, dim)
	pairs := float64(queries) * (float64(keys) - float64(queries-1)/2)
	return task{
		inputs: []array{q, k, v}, output: shaped(ops.F32, 1, queries, heads, dim), flops: 4 * pairs * float64(heads*dim), inF16: true,
		record: func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor {
			return ops.Attention(r, in[0], in[1], in[2], ops.AttentionOptions{Causal: true, AllowF16: true})
		},
		want: func(i int) (float64, float64) {
			query, head := i/dim/heads, i/dim%heads
			asked, first := q.row(head*queries+query), head/(heads/kvHeads)*keys
			scores := make([]float64, keys-queries+query+1)
			values := make([]float64, len(scores))
			for key := range scores {
				score, _ := sum(times(asked, k.row(first+key)))
				scores[key], values[key] = score/math.Sqrt(float64(dim)), v.at((first+key)*dim+i%dim)
			}
			value, bound := sum(times(softmaxOf(scores), values))
			return value, bound / sumError * 0x1p-8 // the scores and the weights may be rounded to f16
		},
	}
}

package benchmark

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// elementError is how far a function of a few values below 1 may be off in f32.
const elementError = 0x1p-20

var (
	add = operation{"add", "rows columns", []string{"element"}, func(c Case, n []int) task {
		a, b := random(1, c.dtype, n...), random(2, c.dtype, n...)
		return task{
			inputs: []array{a, b}, output: a,
			record: func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor { return ops.Add(r, in[0], in[1]) },
			want:   func(i int) (float64, float64) { return a.at(i) + b.at(i), elementError },
		}
	}}
	gelu = operation{"gelu", "rows columns", []string{"curve"}, func(c Case, n []int) task {
		x := random(1, c.dtype, n...)
		return task{
			inputs: []array{x}, output: x,
			record: func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor { return ops.Activate(r, in[0], ops.GELU) },
			want:   func(i int) (float64, float64) { return x.at(i) * math.Erfc(-x.at(i)/math.Sqrt2) / 2, elementError },
		}
	}}
	cast = operation{"cast_to_f16", "rows columns", []string{"element"}, func(c Case, n []int) task {
		x := random(1, c.dtype, n...)
		return task{
			inputs: []array{x}, output: shaped(ops.F16, n...),
			record: func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor { return ops.Cast(r, in[0], ops.F16) },
			want:   func(i int) (float64, float64) { return random(x.seed, ops.F16, n...).at(i), 0 },
		}
	}}
	transpose = operation{"transpose", "rows columns", []string{"transpose"}, func(c Case, n []int) task {
		x := random(1, c.dtype, n...)
		return task{
			inputs: []array{x}, output: shaped(c.dtype, n[1], n[0]),
			record: func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor { return ops.Contiguous(r, in[0].T()) },
			want:   func(i int) (float64, float64) { return x.at(i%n[0]*n[1] + i/n[0]), 0 },
		}
	}}
	rotary          = operation{"rotary", "tokens heads dim", []string{"rotary"}, rotate}
	rotaryIntoCache = operation{"rotary_into_cache", "tokens heads kv_heads dim", []string{"fused_rotary"}, rotateIntoCache}

	// The first measures barriers, and so is not fused.
	chain      = operation{"chain", "steps elements", nil, scalings(false, true)}
	fusedChain = operation{"chain", "steps elements", nil, scalings(true, true)}
	wideChain  = operation{"wide_chain", "steps elements", nil, scalings(true, false)}

	gather = operation{"gather", "rows columns indices", []string{"gather"}, func(c Case, n []int) task {
		table, indices, output := random(1, c.dtype, n[0], n[1]), random(2, ops.U32, n[2]).spreadOver(n[0]), shaped(c.dtype, n[2], n[1])
		return task{
			inputs: []array{table, indices}, output: output, bytes: 2 * output.bytes(),
			record: func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor { return ops.Gather(r, in[0], in[1]) },
			want:   func(i int) (float64, float64) { return table.at(int(indices.at(i/n[1]))*n[1] + i%n[1]), 0 },
		}
	}}
	scatterAdd = operation{"scatter_add_to_zeros", "rows columns indices", []string{"scatter_add"}, func(c Case, n []int) task {
		updates, indices, output := random(1, c.dtype, n[2], n[1]), random(2, ops.U32, n[2]).spreadOver(n[0]), shaped(c.dtype, n[0], n[1])
		return task{
			inputs: []array{updates, indices}, output: output, bytes: output.bytes() + 3*updates.bytes(),
			record: func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor {
				table := ops.Full(r, c.dtype, 0, output.shape...)
				ops.ScatterAdd(r, table, in[1], in[0])
				return table
			},
			want: func(i int) (float64, float64) {
				var terms []float64
				for update, row := range indices.row(0) {
					if int(row) == i/n[1] {
						terms = append(terms, updates.at(update*n[1]+i%n[1]))
					}
				}
				return sum(terms)
			},
		}
	}}
)

// turning is the inputs of a rotary embedding. Its frequencies are random 64-bit fractions of a turn.
type turning struct{ x, table array }

func newTurning(dtype ops.DType, tokens, heads, dim int) turning {
	return turning{random(1, dtype, 1, tokens, heads, dim), random(2, ops.U32, dim/2, 2).spreadOver(math.MaxInt32)}
}

func (t turning) token(i int) int { return i / (t.x.shape[2] * t.x.shape[3]) }

func (t turning) turned(i int, position float64) (value, bound float64) {
	pairs := t.table.shape[0]
	head, words := t.x.row(i/pairs/2), t.table.row(i%pairs)
	a, b := head[i%pairs], head[i%pairs+pairs]
	sin, cos := math.Sincos(2 * math.Pi * position * (words[0]*0x1p-32 + words[1]*0x1p-64))
	return []float64{a*cos - b*sin, a*sin + b*cos}[i/pairs%2], elementError
}

func rotate(c Case, n []int) task {
	t, positions := newTurning(c.dtype, n[0], n[1], n[2]), random(3, ops.U32, n[0]).spreadOver(n[0])
	return task{
		inputs: []array{t.x, t.table, positions}, output: t.x,
		record: func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor {
			return ops.Rotary(r, in[0], in[2], ops.Rotation{Table: in[1]})
		},
		want: func(i int) (float64, float64) { return t.turned(i, positions.at(t.token(i))) },
	}
}

// rotateIntoCache fills two f16 caches from their start. Only the queries are checked.
func rotateIntoCache(c Case, n []int) task {
	tokens, kvHeads, dim := n[0], n[2], n[3]
	t, k, v := newTurning(c.dtype, tokens, n[1], dim), random(3, c.dtype, 1, tokens, kvHeads, dim), random(4, c.dtype, 1, tokens, kvHeads, dim)
	cache := func() ops.Tensor {
		return ops.NewTensor(memory.Placeholder(k.bytes()/2, memory.Activations, "cache"), ops.F16, 1, kvHeads, tokens, dim)
	}
	return task{
		inputs: []array{t.x, t.table, k, v, random(5, ops.U32, 1)}, output: t.x, bytes: 2*t.x.bytes() + 3*k.bytes(),
		record: func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor {
			return ops.RotaryIntoCache(r, in[0], in[2], in[3], ops.Rotation{Table: in[1]}, ops.CacheUpdate{Keys: cache(), Values: cache(), Starts: in[4]})
		},
		want: func(i int) (float64, float64) { return t.turned(i, float64(t.token(i))) },
	}
}

// scalings is steps that each multiply the last one's result.
func scalings(fuses, isSmall bool) func(Case, []int) task {
	return func(c Case, n []int) task {
		const factor = 1 + 0x1p-10
		x, steps := random(1, c.dtype, n[1]), n[0]
		t := task{
			inputs: []array{x}, output: x,
			record: func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor {
				if !fuses {
					(*record.Recorder)(r).StopFusing()
				}
				y := in[0]
				for range steps {
					y = ops.Affine(r, y, factor, 0)
				}
				return y
			},
			want: func(i int) (float64, float64) {
				value := x.at(i) * math.Pow(factor, float64(steps))
				return value, math.Abs(value) * float64(steps) * 0x1p-23
			},
		}
		if isSmall {
			t.steps = steps
		}
		return t
	}
}

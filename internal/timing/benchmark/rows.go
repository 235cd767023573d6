package benchmark

import (
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

const epsilon = 1e-5

// alongRows makes a task whose output has, for each row of its one input, the given lengths more.
// Want gets a row, and an index into that row's output.
func alongRows(c Case, n []int, dtype ops.DType, each []int, record func(*pipeline.Recorder, ops.Tensor) ops.Tensor,
	want func(row []float64, i int) (value, bound float64),
) task {
	x, output := random(1, c.dtype, n[0], n[1]), shaped(dtype, append([]int{n[0]}, each...)...)
	width := output.count() / n[0]
	return task{
		inputs: []array{x}, output: output,
		record: func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor { return record(r, in[0]) },
		want:   func(i int) (float64, float64) { return want(x.row(i/width), i%width) },
	}
}

func mean(values []float64) float64 {
	total, _ := sum(values)
	return total / float64(len(values))
}

func overRMS(row []float64, i int) (value, bound float64) {
	value = row[i] / math.Sqrt(mean(times(row, row))+epsilon)
	return value, sumError * (1 + math.Abs(value))
}

var (
	softmax = operation{"softmax", "rows columns", []string{"normalize"}, func(c Case, n []int) task {
		return alongRows(c, n, c.dtype, n[1:], ops.Softmax, func(row []float64, i int) (float64, float64) {
			value := softmaxOf(row)[i]
			return value, sumError * value
		})
	}}
	rmsNorm = operation{"rms_norm", "rows columns", nil, func(c Case, n []int) task {
		return alongRows(c, n, c.dtype, n[1:],
			func(r *pipeline.Recorder, x ops.Tensor) ops.Tensor { return ops.RMSNorm(r, x, ops.Tensor{}, epsilon) }, overRMS)
	}}
	layerNorm = operation{"layer_norm", "rows columns", []string{"normalize"}, func(c Case, n []int) task {
		return alongRows(c, n, c.dtype, n[1:],
			func(r *pipeline.Recorder, x ops.Tensor) ops.Tensor {
				return ops.LayerNorm(r, x, ops.Tensor{}, ops.Tensor{}, epsilon)
			},
			func(row []float64, i int) (float64, float64) {
				centre := mean(row)
				for j := range row {
					row[j] -= centre
				}
				return overRMS(row, i)
			})
	}}
	rowSum = operation{"row_sum", "rows columns", []string{"reduce"}, func(c Case, n []int) task {
		return alongRows(c, n, ops.F32, nil,
			func(r *pipeline.Recorder, x ops.Tensor) ops.Tensor { return ops.Sum(r, x, 1) },
			func(row []float64, _ int) (float64, float64) { return sum(row) })
	}}
	columnSum = operation{"column_sum", "rows columns", []string{"reduce"}, func(c Case, n []int) task {
		x := random(1, c.dtype, n...)
		return task{
			inputs: []array{x}, output: shaped(ops.F32, n[1]),
			record: func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor { return ops.Sum(r, in[0], 0) },
			want: func(i int) (float64, float64) {
				column := make([]float64, n[0])
				for row := range column {
					column[row] = x.at(row*n[1] + i)
				}
				return sum(column)
			},
		}
	}}
	argMax = operation{"arg_max", "rows columns", []string{"reduce"}, func(c Case, n []int) task {
		return alongRows(c, n, ops.U32, nil,
			func(r *pipeline.Recorder, x ops.Tensor) ops.Tensor { return ops.ArgMax(r, x, 1) },
			func(row []float64, _ int) (float64, float64) { return float64(slices.Index(row, slices.Max(row))), 0 })
	}}
	prefixSum = operation{"prefix_sum", "rows columns", []string{"scan"}, func(c Case, n []int) task {
		return alongRows(c, n, ops.F32, n[1:],
			func(r *pipeline.Recorder, x ops.Tensor) ops.Tensor { return ops.PrefixSum(r, x, 1) },
			func(row []float64, i int) (float64, float64) { return sum(row[:i+1]) })
	}}
	topK = operation{"top_k", "rows columns k", []string{"topk_select", "topk_merge"}, func(c Case, n []int) task {
		return alongRows(c, n, c.dtype, n[2:],
			func(r *pipeline.Recorder, x ops.Tensor) ops.Tensor {
				values, _ := ops.TopK(r, x, n[2])
				return values
			},
			func(row []float64, i int) (float64, float64) {
				for range i {
					row[slices.Index(row, slices.Max(row))] = math.Inf(-1)
				}
				return slices.Max(row), 0
			})
	}}
)

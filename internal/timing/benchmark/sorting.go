package benchmark

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// byRow remembers what a slow function makes of each row of an array.
func byRow(x array, of func(row []float64) []float64) func(row int) []float64 {
	known := map[int][]float64{}
	return func(row int) []float64 {
		if known[row] == nil {
			known[row] = of(x.row(row))
		}
		return known[row]
	}
}

func ascendingPlaces(row []float64) []float64 {
	places := make([]float64, len(row))
	for i := range places {
		places[i] = float64(i)
	}
	slices.SortFunc(places, func(a, b float64) int { return cmp.Or(cmp.Compare(row[int(a)], row[int(b)]), cmp.Compare(a, b)) })
	return places
}

// fromEachRow makes a task whose output has an exact row of some width for each of its input.
func fromEachRow(c Case, n []int, dtype ops.DType, width int, record func(*pipeline.Recorder, ops.Tensor) ops.Tensor, want func(row []float64) []float64) task {
	x := random(1, c.dtype, n[0], n[1])
	wanted := byRow(x, want)
	return task{
		inputs: []array{x}, output: shaped(dtype, n[0], width),
		record: func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor { return record(r, in[0]) },
		want:   func(i int) (float64, float64) { return wanted(i / width)[i%width], 0 },
	}
}

func argSortTask(c Case, n []int) task {
	return fromEachRow(c, n, ops.U32, n[1], func(r *pipeline.Recorder, x ops.Tensor) ops.Tensor { return ops.ArgSort(r, x, 1, ops.Ascending) }, ascendingPlaces)
}

var (
	argSortShort = operation{"argsort", "rows columns", []string{"sort_short"}, argSortTask}
	argSortLong  = operation{"argsort", "rows columns", []string{"sort_radix"}, argSortTask}
	sortValues   = operation{"sort", "rows columns", []string{"sort_radix"}, func(c Case, n []int) task {
		return fromEachRow(c, n, c.dtype, n[1],
			func(r *pipeline.Recorder, x ops.Tensor) ops.Tensor { return ops.Sort(r, x, 1, ops.Ascending) },
			func(row []float64) []float64 { return slices.Sorted(slices.Values(row)) })
	}}
	histogram = operation{"histogram", "rows columns bins", []string{"histogram"}, func(c Case, n []int) task {
		return fromEachRow(c, n, ops.U32, n[2],
			func(r *pipeline.Recorder, x ops.Tensor) ops.Tensor { return ops.Histogram(r, x, 1, n[2], -0.5, 0.5) },
			func(row []float64) []float64 {
				counts := make([]float64, n[2])
				for _, value := range row {
					counts[int(math.Floor((value+0.5)*float64(n[2])))]++
				}
				return counts
			})
	}}
	// compact keeps half of the elements.
	compact = operation{"compact", "elements", []string{"compact"}, func(c Case, n []int) task {
		x, mask := random(1, c.dtype, n...), random(2, ops.Bool, n...)
		kept := sync.OnceValue(func() (places []int) {
			for i, keeps := range mask.row(0) {
				if keeps != 0 {
					places = append(places, i)
				}
			}
			return places
		})
		return task{
			inputs: []array{x, mask}, output: shaped(c.dtype, n...),
			record: func(r *pipeline.Recorder, in []ops.Tensor) ops.Tensor {
				rows, _ := ops.Compact(r, in[0], in[1])
				return rows
			},
			want: func(i int) (float64, float64) {
				if i >= len(kept()) {
					return 0, 0
				}
				return x.at(kept()[i]), 0
			},
		}
	}}
)

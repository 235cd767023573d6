package ops

import (
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/pipeline"
)

func sortLink(c *chain) link {
	x, wantsIndices, order := c.subject(1, mostChainAxes, everySortedType...), c.IntN(2), SortOrder(c.IntN(2))
	axis, named := c.axis(x)
	if c.slips() {
		order = Descending + 1
	}
	return link{
		target: resultNode([]DType{x.dtype, U32}[wantsIndices], x.shape), operands: []node{x},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor {
			return []func(*pipeline.Recorder, Tensor, int, SortOrder) Tensor{Sort, ArgSort}[wantsIndices](r, in[0], named, order)
		},
		want: func(in []array) reference {
			place := sortedPlaces(in[0], axis, order)
			return func(i []int) (float64, float64) {
				return []float64{in[0].at(place(i)...), float64(place(i)[axis])}[wantsIndices], 0
			}
		},
	}
}

func compactLink(c *chain) link {
	x, wantsCount := c.subject(1, mostChainAxes, everySortedType...), oneIf(c.IntN(4) == 0)
	shape := slices.Clone(x.shape[:1+c.IntN(len(x.shape))])
	shape[0] = c.length(shape[0])
	mask := c.input(oneOf(c, Bool, Bool, I16, U32), shape, func([]int) float64 { return float64(c.IntN(3)) })
	target := resultNode(U32, nil)
	if wantsCount == 0 && elementsIn(shape) <= maxElements {
		target = resultNode(x.dtype, compactedShape(x.shape, shape))
	}
	return link{
		target: target, operands: []node{x, mask},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor {
			kept, count := Compact(r, in[0], in[1])
			return []Tensor{kept, count}[wantsCount]
		},
		want: func(in []array) reference {
			kept := keptIndices(in[1])
			return func(i []int) (float64, float64) {
				if wantsCount == 1 {
					return float64(len(kept)), 0
				} else if i[0] >= len(kept) {
					return 0, 0
				}
				return in[0].at(slices.Concat(kept[i[0]], i[1:])...), 0
			}
		},
	}
}

// histogramLink has bins from 0 whose width is a power of two, so that f32 finds them exactly.
func histogramLink(c *chain) link {
	x, bins := c.subject(1, mostChainAxes, F32, F16, BF16, Bool, I8, U16, I32, U32, I64), oneOf(c, 1, 3, 40)
	axis, named := c.axis(x)
	target, high := resultNode(U32, withLength(x.shape, axis, bins)), float64(bins)/4
	if c.slips() {
		bins = oneOf(c, -1, math.MinInt)
	}
	return link{
		target: target, operands: []node{x},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor {
			if x.dtype.isFloat() {
				return Histogram(r, in[0], named, bins, 0, high)
			}
			return BinCount(r, in[0], named, bins)
		},
		want: func(in []array) reference {
			if x.dtype.isFloat() {
				return countsInBins(in[0], axis, bins, evenBin(bins, 0, high))
			}
			return countsInBins(in[0], axis, bins, ownBin)
		},
	}
}

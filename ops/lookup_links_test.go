package ops

import (
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/pipeline"
)

func (n node) stepped(axis, step int) node {
	length := n.shape[axis]
	return n.then(withLength(n.shape, axis, (length+step-1)/step), func(t Tensor) Tensor { return t.SliceStep(axis, 0, length, step) },
		func(index []int) []int { return withLength(index, axis, index[axis]*step) })
}

func padLink(c *chain) link {
	x := c.subject(1, mostChainAxes, lookedUpTypes...)
	value, shape := c.operand(x.dtype, nil), x.shape
	var paddings []Padding
	for _, axis := range c.Perm(len(x.shape))[:1+c.IntN(min(len(x.shape), 2))] {
		p := Padding{axis, c.IntN(6) - 2, c.IntN(6) - 2, oneOf(c, 0, 0, 1, 2)}
		if next := shapeAfterPadding(shape, []Padding{p}); next[axis] >= 0 && c.fits(4, next...) {
			paddings, shape = append(paddings, p), next
		}
	}
	if c.slips() {
		paddings = append(paddings, oneOf(c, Padding{Axis: len(shape)}, Padding{Between: -1}, Padding{Before: math.MinInt}, Padding{After: math.MaxInt}))
	}
	return link{
		target: resultNode(x.dtype, shape), operands: []node{x, value},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { return Pad(r, in[0], in[1], paddings...) },
		want: func(in []array) reference {
			return func(i []int) (float64, float64) {
				if place := beforePadding(x.shape, paddings, i); place != nil {
					return in[0].at(place...), 0
				}
				return in[1].at(), 0
			}
		},
	}
}

func reverseLink(c *chain) link {
	x := c.subject(1, mostChainAxes, lookedUpTypes...)
	axis, named := c.axis(x)
	axes := []int{named, (axis + 1) % len(x.shape)}[:1+c.IntN(min(len(x.shape), 2))]
	return link{
		target: resultNode(x.dtype, x.shape), operands: []node{x},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { return Reverse(r, in[0], axes...) },
		want: func(in []array) reference {
			return func(i []int) (float64, float64) { return in[0].at(mirroredIndex(x.shape, axes, i)...), 0 }
		},
	}
}

// chainIndices are the indices of a link, and the shape that they pick.
type chainIndices struct {
	options []Index
	at      []node
	picked  []int
}

func (c *chain) indicesInto(table node) (all chainIndices) {
	picked := slices.Clone(table.shape)
	for _, axis := range c.Perm(len(picked))[:1+c.IntN(min(len(picked), 3))] {
		index := Index{Axis: axis, FromEnd: c.sometimes(), Clamped: table.shape[axis] > 0 && c.sometimes()}
		if picked[axis] = min(oneOf(c, 1, 2, 5), 2*table.shape[axis]); c.sometimes() {
			index.Window = min(picked[axis], table.shape[axis])
			picked[axis] = index.Window
		}
		all.options = append(all.options, index)
	}
	for i, index := range all.options {
		shape := slices.Clone(picked)
		for axis := range shape {
			own := slices.IndexFunc(all.options, func(other Index) bool { return other.Axis == axis })
			if own >= 0 && all.options[own].Window > 0 || own != i && c.IntN(2) == 0 {
				shape[axis] = 1
			}
		}
		dtype, length := oneOf(c, indexTypes...), min(table.shape[index.Axis], 9000)
		if c.slips() {
			dtype = oneOf(c, F32, Bool)
		}
		all.at = append(all.at, c.input(dtype, shape, func([]int) float64 { return float64(c.IntN(length+3) - 2) }))
	}
	all.picked = picked
	return all
}

func (all chainIndices) onDevice(at []Tensor) []Index {
	options := slices.Clone(all.options)
	for i := range options {
		options[i].At = at[i]
	}
	return options
}

func (all chainIndices) onHost(at []array) (known []hostIndex) {
	for i, index := range all.options {
		known = append(known, hostIndex{index, at[i]})
	}
	return known
}

func gatherAtLink(c *chain) link {
	table := c.subject(1, 5, lookedUpTypes...)
	all := c.indicesInto(table)
	return link{
		target: resultNode(table.dtype, all.picked), operands: append([]node{table}, all.at...),
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { return GatherAt(r, in[0], all.onDevice(in[1:])...) },
		want: func(in []array) reference {
			return func(i []int) (float64, float64) {
				if place := placeIn(table.shape, all.onHost(in[1:]), i); place != nil {
					return in[0].at(place...), 0
				}
				return 0, 0
			}
		},
	}
}

// scatterAtLink leaves sums of floats to scatterLink, which allows for their order.
func scatterAtLink(c *chain) link {
	table := c.destination(1, lookedUpTypes...)
	all, how := c.indicesInto(table), oneOf(c, CombineSet, CombineSet, CombineMin, CombineMax)
	if table.dtype.isInteger() {
		how = oneOf(c, everyCombine...)
	}
	updates := c.operand(table.dtype, c.narrower(all.picked))
	return link{
		target: table, operands: append([]node{table, updates}, all.at...), inPlace: true,
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor {
			ScatterAt(r, in[0], how, in[1], all.onDevice(in[2:])...)
			return in[0]
		},
		want: func(in []array) reference {
			after := array{in[0].Tensor, scatteredOnHost(in[0], how, in[1], all.picked, all.onHost(in[2:]))}
			return func(i []int) (float64, float64) { return after.at(i...), 0 }
		},
	}
}

func dynamicSliceLink(c *chain) link {
	x, updates := c.subject(1, mostChainAxes, lookedUpTypes...), c.IntN(2) == 0
	if updates {
		x = c.destination(1, lookedUpTypes...)
	}
	block, operands := slices.Clone(x.shape), []node{x}
	for axis, n := range x.shape {
		block[axis] = n - c.IntN(n/2+1)
		operands = append(operands, c.input(oneOf(c, indexTypes...), nil, func([]int) float64 { return float64(c.IntN(min(n, 99)+2) - 1) }))
	}
	if c.slips() {
		block[0] = x.shape[0] + 1
	}
	moved := func(in []array, index []int, direction int) []int {
		index = slices.Clone(index)
		for axis, n := range x.shape {
			index[axis] += direction * int(min(max(in[1+axis].at(), 0), float64(n-block[axis])))
		}
		return index
	}
	last := len(operands)
	if !updates {
		return link{
			target: resultNode(x.dtype, block), operands: operands,
			operation: func(r *pipeline.Recorder, in []Tensor) Tensor { return DynamicSlice(r, in[0], block, in[1:]...) },
			want: func(in []array) reference {
				return func(i []int) (float64, float64) { return in[0].at(moved(in, i, 1)...), 0 }
			},
		}
	}
	return link{
		target: x, operands: append(operands, c.operand(x.dtype, block)), inPlace: true,
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor {
			DynamicUpdateSlice(r, in[0], in[last], in[1:last]...)
			return in[0]
		},
		want: func(in []array) reference {
			return func(i []int) (float64, float64) {
				inBlock := moved(in, i, -1)
				for axis, n := range block {
					if inBlock[axis] < 0 || inBlock[axis] >= n {
						return in[0].at(i...), 0
					}
				}
				return in[last].at(inBlock...), 0
			}
		},
	}
}

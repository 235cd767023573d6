package ops

import (
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/pipeline"
)

// reductionOf draws a reduction and its subject. A product of floats would overflow.
func (c *chain) reductionOf(leastRank int) (Reduction, node) {
	how := oneOf(c, everyReduction...)
	dtypes := slices.DeleteFunc(c.computable(plainTypes), func(d DType) bool { return !how.takes(d) || how == ReduceProduct && d.row().IsFloat() })
	x := c.subject(leastRank, mostChainAxes, dtypes...)
	if c.slips() {
		how = oneOf(c, 0, ReduceBitwiseXor+1, math.MaxUint8)
	}
	return how, x
}

func foldedBy(how Reduction, axes []int, keepsAxes bool) func(in []array) reference {
	return func(in []array) reference {
		_, at := foldsOver(in[0], how, axes, keepsAxes)
		return func(index []int) (float64, float64) { return at(index).result() }
	}
}

func reduceLink(c *chain) link {
	how, x := c.reductionOf(0)
	rank := len(x.shape)
	named := c.Perm(rank)[:c.IntN(rank+1)]
	axes, shape := slices.Sorted(slices.Values(named)), slices.Clone(x.shape)
	if len(named) == 0 {
		axes = firstAxes(rank)
	} else if c.slips() {
		named = append(named, oneOf(c, named[0]-rank, rank, math.MinInt))
	}
	for _, axis := range slices.Backward(axes) {
		c.mistake = c.mistake || shape[axis] == 0 && (how == ReduceMin || how == ReduceMax)
		shape = slices.Delete(shape, axis, axis+1)
	}
	return link{
		target: resultNode(how.typeFor(x.dtype), shape), operands: []node{x}, want: foldedBy(how, axes, false),
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { return Reduce(r, in[0], how, named...) },
	}
}

func prefixReduceLink(c *chain) link {
	how, x := c.reductionOf(1)
	axis, named := c.axis(x)
	c.mistake = c.mistake || how == ReduceMean
	return link{
		target: resultNode(how.typeFor(x.dtype), x.shape), operands: []node{x}, want: foldedBy(how, []int{axis}, true),
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { return PrefixReduce(r, in[0], how, named) },
	}
}

// fedReductionLink keeps nothing between its two operations, so that they can be fused.
func fedReductionLink(c *chain) link {
	x := c.subject(1, mostChainAxes, everyLineDType...)
	y, how, isScan := c.operand(x.dtype, c.narrower(x.shape)), oneOf(c, ReduceSum, ReduceAll), c.sometimes()
	axis, named := c.axis(x)
	shape, reduce := slices.Delete(slices.Clone(x.shape), axis, axis+1), func(r *pipeline.Recorder, x Tensor, how Reduction, axis int) Tensor {
		return Reduce(r, x, how, axis)
	}
	if isScan {
		shape, reduce = x.shape, PrefixReduce
	}
	return link{
		target: resultNode(how.typeFor(x.dtype), shape), operands: []node{x, y},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { return reduce(r, Maximum(r, in[0], in[1]), how, named) },
		want: func(in []array) reference {
			greater := hostArray(x.dtype, x.shape)
			for index := range indices(x.shape) {
				encode(x.dtype, greater.element(greater.host, index), max(in[0].at(index...), in[1].spreadAt(index)))
			}
			return foldedBy(how, []int{axis}, isScan)([]array{greater})
		},
	}
}

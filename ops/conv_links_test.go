package ops

import (
	"math"

	"github.com/scoria-gpu/scoria/pipeline"
)

// windows draws a geometry for an image, in which a window has at most 30 taps.
func (c *chain) windows(x node) windowCase {
	last := len(x.shape) - 1
	w := windowCase{batch: x.shape[0], channels: x.shape[1], size: x.shape[2:], last: c.IntN(2) == 0}
	if w.last {
		w.channels, w.size = x.shape[last], x.shape[1:last]
	}
	for _, n := range w.size {
		taps := min(oneOf(c, 1, 2, 3, 7-2*len(w.size)), n+1)
		w.window, w.stride, w.dilation = append(w.window, taps), append(w.stride, oneOf(c, 1, 1, 2, 3)), append(w.dilation, oneOf(c, 1, 1, 2))
		w.padding = append(w.padding, [2]int{oneOf(c, 0, taps/2, taps, -1), oneOf(c, 0, taps/2, taps)})
	}
	return w
}

// spoiled may put a mistake in the options, once the shapes are known.
func (c *chain) spoiled(w windowCase) windowCase {
	if c.slips() {
		w.stride = oneOf(c, withLength(w.stride, 0, oneOf(c, 0, -1, math.MaxInt)), append([]int{1}, w.stride...))
	}
	return w
}

func convLink(c *chain) link {
	x, wanted := c.subject(3, 5, floatTypes...), c.IntN(3)
	cc := convCase{windowCase: c.windows(x), groups: 1, types: [3]DType{x.dtype, c.mixing(F32), oneOf(c, floatTypes...)}}
	if cc.channels > 0 && c.sometimes() {
		cc.groups = oneOf(c, cc.channels, 2-cc.channels%2)
	}
	cc.filters = cc.groups * oneOf(c, 1, 2, 5, 8)
	if !c.fits(4, cc.shape(convResult)...) || !c.fits(4, cc.shape(convFilter)...) || !c.fits(64, append(cc.shape(convResult), cc.shape(convFilter)[1:]...)...) {
		cc.filters, cc.padding = cc.groups, nil
	}
	operands := []node{x, {}}
	for i, tensor := range othersThan(wanted) {
		if tensor != convImage {
			operands[i] = c.operand(cc.types[tensor], cc.shape(tensor))
		}
	}
	target := resultNode(cc.types[wanted], cc.shape(wanted))
	cc.windowCase = c.spoiled(cc.windowCase)
	return link{
		target: target, operands: operands,
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { return cc.record(r, wanted, in[0], in[1]) },
		want:      func(in []array) reference { return cc.want(wanted, in[0], in[1]) },
	}
}

func poolLink(c *chain) link {
	x := c.subject(3, 5, F32, F32, F32, F16, F16, BF16, I8, U8, I16, U16, I32, U32)
	pc := poolCase{c.windows(x), x.dtype.isInteger() || c.IntN(2) == 0, c.IntN(2) == 0, c.sometimes()}
	if !c.fits(4, pc.pooledShape()...) {
		pc.padding = nil
	}
	operands := []node{x, x}
	if pc.isGradient {
		operands[0] = c.operand(c.mixing(F32), pc.pooledShape())
	}
	target := resultNode(operands[0].dtype, pc.resultShape())
	pc.windowCase = c.spoiled(pc.windowCase)
	return link{
		target: target, operands: operands,
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { return pc.record(r, in[1], in[0]) },
		want:      func(in []array) reference { return pc.want(in[1], in[0]) },
	}
}

package ops

import "github.com/scoria-gpu/scoria/pipeline"

func fftLink(c *chain) link {
	kind, signals := oneOf(c, fftKinds...), c.subject(1, mostChainAxes-1, floatTypes...)
	axis, named := c.axis(signals)
	x, n := signals, signals.shape[axis]
	in, out := kind.shapes(signals.shape, axis)
	if kind != forwardRealFFT {
		in[len(in)-1] = c.length(2)
		x, named = c.operand(signals.dtype, in), named-oneIf(named < 0 && named >= -len(in))
	}
	return link{
		target: resultNode(F32, out), operands: []node{x},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { return kind.record(r, in[0], named, n) },
		want:      func(in []array) reference { return kind.reference(in[0], axis, n) },
	}
}

package gomlx

import (
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// partOf is the real part for 0, and the imaginary one for 1.
func partOf(z tensor, part int) tensor {
	lengths := z.Shape()
	return z.Slice(-1, part, part+1).Reshape(lengths[:max(len(lengths)-1, 0)]...)
}

// joined broadcasts the two parts.
func joined(r *pipeline.Recorder, re, im tensor) tensor {
	return ops.Select(r, ops.Iota(r, ops.U32, 0, 2), im.Reshape(append(im.Shape(), 1)...), re.Reshape(append(re.Shape(), 1)...))
}

func (f *function) Complex(re, im compute.Value) (compute.Value, error) {
	return f.call(compute.OpTypeComplex, re, im).gives(func() (shapes.Shape, error) {
		shape, err := shapeinference.BinaryOp(compute.OpTypeAdd, shapeOf(re), shapeOf(im))
		if err == nil && shape.DType != dtypes.Float32 {
			err = notImplemented("parts of %v", shape.DType)
		}
		return withType(shape, dtypes.Complex64), err
	}, func(e *emitter, in []tensor) tensor { return joined(e.r, in[0], in[1]) })
}

// toReal is an operation whose result is real. It has a formula for complex numbers, and one for the others.
func (f *function) toReal(op compute.OpType, x compute.Value, ofComplex, ofReal ofOne) (compute.Value, error) {
	c, shape := f.call(op, x).elementwise(), shapeOf(x)
	if shape.DType.IsComplex() {
		c.isElementwise, shape, ofReal = false, withType(shape, dtypes.Float32), ofComplex
	}
	return c.gives(func() (shapes.Shape, error) { return shapeinference.UnaryOp(compute.OpTypeAbs, shape) },
		func(e *emitter, in []tensor) tensor { return ofReal(e.r, in[0]) })
}

func (f *function) Real(x compute.Value) (compute.Value, error) {
	return f.toReal(compute.OpTypeReal, x, func(_ *pipeline.Recorder, z tensor) tensor { return partOf(z, 0) }, ops.Contiguous)
}

func (f *function) Imag(x compute.Value) (compute.Value, error) {
	return f.toReal(compute.OpTypeImag, x, func(_ *pipeline.Recorder, z tensor) tensor { return partOf(z, 1) },
		func(r *pipeline.Recorder, x tensor) tensor { return ops.Full(r, x.DType(), 0, x.Shape()...) })
}

func (f *function) Abs(x compute.Value) (compute.Value, error) {
	return f.toReal(compute.OpTypeAbs, x, magnitude, ops.Abs)
}

// magnitude squares only a ratio, since the squares of the parts overflow and vanish long before it does.
func magnitude(r *pipeline.Recorder, z tensor) tensor {
	re, im, one := ops.Abs(r, partOf(z, 0)), ops.Abs(r, partOf(z, 1)), ops.Full(r, ops.F32, 1)
	most := ops.Maximum(r, re, im)
	ratio := ops.Select(r, ops.Equal(r, re, im), one, ops.Div(r, ops.Minimum(r, re, im), most))
	return ops.Mul(r, most, ops.Sqrt(r, ops.Add(r, one, ops.Mul(r, ratio, ratio))))
}

func (f *function) Conj(x compute.Value) (compute.Value, error) {
	return f.call(compute.OpTypeConj, x).gives(like(x), func(e *emitter, in []tensor) tensor {
		if !shapeOf(x).DType.IsComplex() {
			return in[0]
		}
		return joined(e.r, partOf(in[0], 0), ops.Neg(e.r, partOf(in[0], 1)))
	})
}

func (f *function) Mul(a, b compute.Value) (compute.Value, error) {
	if !shapeOf(a).DType.IsComplex() {
		return f.binary(compute.OpTypeMul, a, b, ops.Mul)
	}
	return f.binary(compute.OpTypeMul, a, b, func(r *pipeline.Recorder, x, y tensor) tensor {
		times := func(i, j int) tensor { return ops.Mul(r, partOf(x, i), partOf(y, j)) }
		return joined(r, ops.Sub(r, times(0, 0), times(1, 1)), ops.Add(r, times(0, 1), times(1, 0)))
	})
}

// FFT transforms the last axes, one for each length.
func (f *function) FFT(x compute.Value, kind compute.FFTType, lengths []int) (compute.Value, error) {
	from, lengths := shapeOf(x), slices.Clone(lengths)
	first, last := from.Rank()-len(lengths), from.Rank()-1
	return f.call(compute.OpTypeFFT, x).gives(func() (shapes.Shape, error) {
		if len(lengths) == 0 || first < 0 || !kind.IsAFFTType() {
			return from, fmt.Errorf("%v has no %v transform of the lengths %v", from, kind, lengths)
		}
		reals := shapes.Make(dtypes.Float32, slices.Concat(from.Dimensions[:first], lengths)...)
		whole, half := withType(reals, dtypes.Complex64), withType(reals.Clone(), dtypes.Complex64)
		half.Dimensions[last] = half.Dimensions[last]/2 + 1
		switch {
		case from.DType == dtypes.Float64:
			return from, notImplemented("Float64")
		case kind == compute.FFTForwardReal:
			return half, checkSame(from, reals)
		case kind == compute.FFTInverseReal:
			return reals, checkSame(from, half)
		}
		return whole, checkSame(from, whole)
	}, func(e *emitter, in []tensor) tensor {
		t, transform := in[0], ops.FFT
		if kind == compute.FFTInverse || kind == compute.FFTInverseReal {
			transform = ops.InverseFFT
		}
		if kind == compute.FFTForwardReal {
			t = ops.RealFFT(e.r, t, last)
		}
		for axis := first; axis < last; axis++ {
			t = transform(e.r, t, axis)
		}
		switch kind {
		case compute.FFTForwardReal:
			return t
		case compute.FFTInverseReal:
			return ops.InverseRealFFT(e.r, t, last, lengths[len(lengths)-1])
		}
		return transform(e.r, t, last)
	})
}

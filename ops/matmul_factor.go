package ops

import (
	"cmp"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/matmul"
	"github.com/scoria-gpu/scoria/pipeline"
)

// factor is a, or the transpose of b, so that K comes after the rows in both.
//
// A quantised one is held as words: it does not move along its lines, and a further axis spans each whole.
type factor struct {
	Tensor
	format DType
	// first is where the factor starts in a quantised line, and lineLength the elements of all of that.
	first, lineLength int
	// padded says that zeroes follow each line up to a whole pack.
	padded        bool
	knownLineAxis int // or zero
}

// secondFactor takes b as it is given.
func secondFactor(b Tensor) factor {
	f := factor{Tensor: b.T(), format: b.dtype}
	if b.dtype.isQuantised() {
		lines := f.rowAxis()
		words := f.strides[lines] / wordBytes
		f.lineLength = f.shape[1-lines]
		f.dtype, f.shape, f.strides = U32, append(f.Shape(), int(words)), []int64{0, 0, 1}
		f.strides[lines] = words
	}
	return f
}

// lineAxis is the one along which elements are adjacent. Of a vector, it takes the longer line.
func (f factor) lineAxis() int {
	if f.knownLineAxis != 0 {
		return f.knownLineAxis
	}
	if f.format.isQuantised() {
		return rowAxis + oneIf(f.strides[columnAxis] == 0)
	}
	runsAlong := func(axis int) bool { return f.strides[axis] == 1 && f.shape[axis] > 1 }
	return rowAxis + oneIf(runsAlong(columnAxis) || !runsAlong(rowAxis) && f.shape[rowAxis] > 1)
}

func (f factor) hasLines() bool {
	axis := f.lineAxis()
	return f.format.isQuantised() || f.strides[axis] == 1 || f.shape[axis] == 1
}

// lines is the tensor with its lines as rows.
func (f factor) lines() Tensor {
	lines := f.Transpose(f.lineAxis(), columnAxis)
	if f.padded {
		lines.shape[columnAxis] = units.RoundUp(lines.shape[columnAxis], f.dtype.valuesInPack())
	}
	return lines
}

func (f factor) isAligned() bool {
	lines := f.lines()
	return f.format.isQuantised() || placeOf(lines).isAligned(f.dtype.valuesInPack(), lines.shape[columnAxis])
}

func (f factor) slice(axis, start, end int) factor {
	if axis == f.lineAxis() {
		f.first += start
		f.padded = f.padded && start%f.dtype.valuesInPack() == 0 && end == f.shape[axis] && end-start > 1
	}
	f.Tensor = f.Slice(axis, start, end)
	return f
}

func (f factor) bind(s *matMulStep, slot int) (matrixView, factorForm) {
	return s.bind(slot, f.lines()), f.formAs(0)
}

// formAs is the factor's form once it is repacked in a type, or with zero, as it is.
func (f factor) formAs(repacked DType) factorForm {
	form := factorForm{dtype: cmp.Or(repacked, f.format), linesAlongK: f.lineAxis() == columnAxis, aligned: repacked != 0 || f.isAligned()}
	if ends := f.first | f.shape[f.lineAxis()]; f.format.isQuantised() {
		form.longestRun = min(ends&-ends, f.format.valuesInPack())
	}
	return form
}

// copied applies a copy to the distinct elements of a tensor along its first axes, and repeats the result as they were.
func copied(t Tensor, axes int, copyOf func(Tensor) Tensor) Tensor {
	distinct := t
	for axis, stride := range t.strides[:axes] {
		if stride == 0 {
			distinct = distinct.Slice(axis, 0, 1)
		}
	}
	result := copyOf(distinct)
	return result.spread(slices.Concat(t.shape[:axes], result.shape[axes:]))
}

// withLines copies a factor that has adjacent elements along neither axis.
func (f factor) withLines(r *pipeline.Recorder) factor {
	if !f.hasLines() {
		f.Tensor = copied(f.Tensor, columnAxis, func(t Tensor) Tensor { return packed(r, t) })
	}
	return f
}

// repacking is the type to repack a factor in that the kernel would load slowly, if each element has enough uses to pay for that.
func (f factor) repacking(kernel matmul.Kernel, uses int) DType {
	const usesToAlign, usesToRound, leastSide = 256, 1024, 64
	dtype := f.format
	if kernel.TakesF16() {
		dtype = F16
	}
	pays := !f.isAligned() && uses >= usesToAlign || f.format == F32 && dtype == F16 && uses >= usesToRound
	if !pays || min(f.shape[rowAxis], f.shape[columnAxis]) < leastSide || slices.Contains(f.strides[rowAxis:], 0) {
		return 0
	}
	return dtype
}

// repacked copies a factor to aligned lines of its own type or of f16. With no type it does nothing.
func (f factor) repacked(r *pipeline.Recorder, dtype DType) factor {
	if dtype == 0 {
		return f
	}
	aligned := factor{format: dtype, padded: true}
	aligned.Tensor = copied(f.Tensor, rowAxis, func(t Tensor) Tensor {
		f.Tensor = t
		shape, inPack := f.lines().shape, dtype.valuesInPack()
		wider := slices.Clone(shape)
		wider[columnAxis] = units.RoundUp(shape[columnAxis], inPack)
		lines := newTemporary(r, "a repacked factor", dtype, wider...)
		s := newMatMulStep(r, shape)
		s.params.A, s.a = f.bind(s, aSlot)
		s.params.C, s.result = s.bind(cSlot, lines), dtype
		s.a.linesAlongK = true // which this kernel does not care about
		s.dispatchFlat("matmul_repack", inPack)
		return lines.Slice(columnAxis, 0, shape[columnAxis]).Transpose(f.lineAxis(), columnAxis)
	})
	return aligned
}

// roundedToInt8 returns the words of the rows that shaders/matmul_int8.glsl describes.
func (f factor) roundedToInt8(r *pipeline.Recorder) Tensor {
	return copied(f.Tensor, columnAxis, func(t Tensor) Tensor {
		const factBytes = 8
		k := t.shape[columnAxis]
		words := units.RoundUp(k+k/matmul.Block*factBytes, packBytes) / wordBytes
		rounded := newTemporary(r, "a factor in 8 bits", U32, slices.Concat(t.shape[:columnAxis], []int{words})...)
		s := newMatMulStep(r, t.shape)
		s.params.A, s.params.C, s.a.dtype = s.bind(aSlot, t), s.bind(cSlot, rounded), t.dtype
		s.dispatchFlat("matmul_round", matmul.Block)
		return rounded
	})
}

// servedBy keeps the axis of the lines, which packing a part with lines of one element would turn.
func (f factor) servedBy(o *cutOperand) factor {
	f.knownLineAxis, f.Tensor = f.lineAxis(), o.served(f.Tensor)
	return f
}

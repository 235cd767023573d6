package ops

import (
	"math/bits"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/fft"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// fftPass transforms lines that are spread evenly over each signal. shaders/fft_operands.glsl explains the flags.
type fftPass struct {
	fourier
	length int // of a line
	// readDone is the length of the transforms that the source has. The result has those of writeDone times a line's length.
	readDone, writeDone int
	backward            bool
	scale               float64
	// With a filter, each transformed line is multiplied by it and transformed back. It has the points of each column together.
	filter Tensor

	oneSided, chirpsSource, chirpsResult, conjugatesChirp bool
}

// The first axes of a pass's operands count lines: outer, group, column and inner. The last two are like those of signals.
const passColumns, passLineAxes, passPoints, passParts = 2, 4, 4, 5

// columns is the lines in a group. Those of the first pass are all one group.
func (p fftPass) columns() int {
	if p.readDone == 1 {
		return p.plan.Length / p.length
	}
	return p.readDone
}

// record takes signals. An absent source is all ones. One shorter than the transform goes on with zeros, and a shorter result drops the rest.
func (p fftPass) record(r *pipeline.Recorder, dst, src Tensor) {
	length, columns := p.length, p.columns()
	lines, shortest := p.plan.Length/length, dst.shape[signalsPoints]
	if src.isGiven() {
		shortest = min(shortest, src.shape[signalsPoints])
	}
	// The columns before this one have a point more of a short signal than the others.
	ragged := shortest % columns
	for _, span := range [][2]int{{0, ragged}, {ragged, columns}} {
		if span[0] == span[1] {
			continue
		}
		view := func(t Tensor, groupStride, columnStride, pointStride int) Tensor {
			t = t.Slice(signalsPoints, span[0]*columnStride, t.shape[signalsPoints])
			points, stride := t.shape[signalsPoints], t.strides[signalsPoints]
			if lines > 1 {
				points = min(units.DivideUp(points, pointStride), length)
			}
			t.shape = []int{t.shape[signalsOuter], lines / columns, span[1] - span[0], t.shape[signalsInner], points, t.shape[signalsParts]}
			t.strides = []int64{t.strides[signalsOuter], stride * int64(groupStride), stride * int64(columnStride), t.strides[signalsInner], stride * int64(pointStride), 1}
			return t
		}
		operands := []Tensor{view(dst, columns*length, 1, columns)}
		if p.writeDone == 1 {
			operands[0] = view(dst, 0, length, 1)
		}
		if src.isGiven() {
			operands = append(operands, view(src, columns, 1, lines))
		}
		if p.filter.isGiven() {
			operands = append(operands, view(p.filter, 0, length, 1).spread(append(operands[0].Shape()[:passLineAxes], length, 2)))
		}
		p.recordLines(r, operands, span[0])
	}
}

// recordLines takes the result, and then any source and filter. Lines that are too far spread to be bound go through a copy.
func (p fftPass) recordLines(r *pipeline.Recorder, operands []Tensor, firstColumn int) {
	r.Split(func(r *pipeline.Recorder, limit pipeline.Limit) {
		bindable := slices.Clone(operands)
		for i, t := range operands {
			if hasBindableLines(t, limit) {
				continue
			}
			if i == 0 {
				bindable[i] = newTemporary(r, "the lines of a Fourier transform", F32, t.shape...)
			} else {
				bindable[i] = duplicate(r, t, t.dtype)
			}
		}
		splitTiles(r, passLineAxes, bindable, func(r *pipeline.Recorder, parts []Tensor, start []int) {
			p.dispatch(r, parts, firstColumn+start[passColumns])
		})
		if bindable[0].buffer != operands[0].buffer {
			copyApart(r, operands[0], bindable[0])
		}
	})
}

// hasBindableLines leaves half of a view for the neighbours of a line, unless they can be packed or a copy would bring them no closer.
func hasBindableLines(t Tensor, limit pipeline.Limit) bool {
	line := t.block(make([]int, passLineAxes), []int{1, 1, 1, 1})
	return t.Range().Size <= limit.View || line.Range().Size <= limit.View/2 || line.isContiguous() || plan.Limit(limit).IsPaged() && t.canBePacked()
}

// fftParams has pairs for the source and the result, and its axes from the innermost out.
type fftParams struct {
	Offsets              [2]uint32
	Strides              [passLineAxes][2]uint32
	Steps, Points        [2]uint32
	Lengths              [passLineAxes - 1]divisor
	Lines                uint32
	FilterOffset         uint32
	FirstColumn, Columns uint32
	Middle               uint32
	Twiddle              [2]uint32
	Chirp                [3]uint32
	Direction, Scale     float32
}

// fftSide is what the kernel's constants say of its source or its result.
type fftSide struct {
	parts           int
	dtype           DType
	inPairs, across bool
}

func (p fftPass) bindSide(r *pipeline.Recorder, t Tensor, params *fftParams, side int) (memory.Range, fftSide) {
	bytes, offset := bindSpan(r, t)
	step := t.boundStride(passPoints)
	params.Offsets[side], params.Steps[side], params.Points[side] = offset, step, uint32(t.shape[passPoints])
	s := fftSide{parts: t.shape[passParts], dtype: t.dtype}
	s.inPairs = t.dtype == F32 && offset%2 == 0 && (s.parts == 2 && step%2 == 0 || s.parts == 1 && p.halved && step == 1)
	for axis := range passLineAxes {
		stride := t.boundStride(axis)
		params.Strides[passLineAxes-1-axis][side] = stride
		if s.inPairs = s.inPairs && stride%2 == 0; t.shape[axis] > 1 {
			s.across = stride != 0 && stride < step
		}
	}
	return bytes, s
}

func (p fftPass) dispatch(r *pipeline.Recorder, operands []Tensor, firstColumn int) {
	shape := operands[0].shape
	lines, _ := countElements(shape[:passLineAxes])
	params := fftParams{
		Lines: uint32(lines), FirstColumn: uint32(firstColumn), Columns: uint32(p.columns()), Middle: uint32(p.n / 2 * (1 - p.n%2)),
		Twiddle:   [2]uint32(turnFraction(uint32(p.readDone)*uint32(p.length), false)),
		Chirp:     [3]uint32(turnFraction(2*uint32(p.n), p.conjugatesChirp)),
		Direction: float32(1 - 2*oneIf(p.backward)), Scale: float32(p.scale),
	}
	for i := range params.Lengths {
		params.Lengths[i] = newDivisor(shape[passLineAxes-1-i])
	}
	bytes, result := p.bindSide(r, operands[0], &params, 1)
	views, source := []memory.View{asResult(operands[0], bytes), spareBinding(bytes), spareBinding(bytes)}, fftSide{dtype: F32}
	if len(operands) > 1 {
		views[1], source = p.bindSide(r, operands[1], &params, 0)
	}
	if p.filter.isGiven() {
		bytes, offset := bindSpan(r, operands[2])
		views[2], params.FilterOffset = bytes, offset/2
	}
	if kernel, inGroup, ok := p.choose(r, source, result); ok {
		r.Dispatch(kernel, pipeline.Groups(int(units.DivideUp(lines, int64(inGroup))), 1, 1), params, views...)
	}
}

// choose returns the kernel, and the lines that each of its workgroups takes.
func (p fftPass) choose(r *pipeline.Recorder, source, result fftSide) (kernel *pipeline.Kernel, lines int, ok bool) {
	across, convolves := source.across || result.across, p.filter.isGiven()
	stagesOf := func(v catalog.Variant[fft.Tile]) (fft.Stages, bool) {
		return v.Tile.StagesOf(r.Info(), p.length, across)
	}
	job := catalog.Job[fft.Tile]{
		Class: []string{"along", "across"}[oneIf(across)] + []string{"", "-convolving"}[oneIf(convolves)],
		Cost: func(v catalog.Variant[fft.Tile]) (int64, bool) {
			_, fits := stagesOf(v)
			return 0, fits
		},
		Shader: func(v catalog.Variant[fft.Tile]) pipeline.Shader {
			s, _ := stagesOf(v)
			return v.Specialized(s.Lines*s.Team, s.Lines, s.Pitch(), s.Radices[0], s.Radices[1], s.Radices[2], s.Radices[3], oneIf(convolves),
				source.parts, result.parts, int(source.dtype), oneIf(source.inPairs), oneIf(result.inPairs), oneIf(p.halved), oneIf(p.oneSided),
				oneIf(p.readDone > 1), oneIf(p.chirpsSource), oneIf(p.chirpsResult), oneIf(source.across), oneIf(result.across),
				v.Tile.Invocations) // which the shader ignores, but tiles that agree on all else then keep their own names
		},
	}
	v, ok := fft.Family.Choose(r, job)
	if !ok {
		return nil, 0, false
	}
	s, _ := stagesOf(v)
	return r.Load(job.Shader(v)), s.Lines, true
}

// turnFraction is 1/n or its negative in three words after the point, the high one first.
func turnFraction(n uint32, negative bool) []uint32 {
	words, rest := make([]uint32, 3), 1%n
	for i := range words {
		if words[i], rest = bits.Div32(rest, 0, n); negative {
			words[i] = ^words[i]
		}
	}
	return words
}

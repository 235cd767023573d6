package ops

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/kernel/rows"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Sum adds along an axis, which the result lacks, as in all reductions. Floats give
// F32. Integers keep their type and wrap round. An empty axis gives zero.
func Sum(r *pipeline.Recorder, x Tensor, axis int) Tensor {
	return reduce(r, "Sum", toSum, x, axis, sumType(x.dtype))
}

// Mean returns the average along an axis as F32, whatever the type of x. An empty axis gives NaN.
func Mean(r *pipeline.Recorder, x Tensor, axis int) Tensor {
	return reduce(r, "Mean", toMean, x, axis, F32)
}

// Min returns the least element along an axis, or NaN if there is one. An empty axis is an error.
func Min(r *pipeline.Recorder, x Tensor, axis int) Tensor {
	return reduce(r, "Min", toMin, x, axis, x.dtype)
}

// Max returns the greatest element along an axis, or NaN if there is one. An empty axis is an error.
func Max(r *pipeline.Recorder, x Tensor, axis int) Tensor {
	return reduce(r, "Max", toMax, x, axis, x.dtype)
}

// ArgMin returns as U32 the first index along an axis at which x has its [Min].
func ArgMin(r *pipeline.Recorder, x Tensor, axis int) Tensor {
	return reduce(r, "ArgMin", toArgMin, x, axis, U32)
}

// ArgMax returns as U32 the first index along an axis at which x has its [Max].
func ArgMax(r *pipeline.Recorder, x Tensor, axis int) Tensor {
	return reduce(r, "ArgMax", toArgMax, x, axis, U32)
}

// Sample draws an index for each row of logits [rows, n] from softmax(logits / temperature), and returns U32 [rows].
//
// Temperatures are F32 [rows]; one that is not above zero gives the row's [ArgMax]. Seeds are U32 [rows, 2]:
// a seed, and a counter that must change from draw to draw. Equal pairs give equal draws in any row.
func Sample(r *pipeline.Recorder, logits, temperatures, seeds Tensor) Tensor {
	return operation(r, "Sample", []Tensor{logits, temperatures, seeds}, func() (Tensor, error) {
		if len(logits.shape) != 2 || !logits.dtype.isFloat() {
			return Tensor{}, errors.New("the logits must be a matrix of floats")
		}
		rows, n := logits.shape[0], logits.shape[1]
		if temperatures.dtype != F32 || !slices.Equal(temperatures.shape, []int{rows}) || seeds.dtype != U32 || !slices.Equal(seeds.shape, []int{rows, 2}) {
			return Tensor{}, fmt.Errorf("it needs temperatures f32[%d] and seeds u32[%[1]d 2]", rows)
		}
		return reduction{kind: toSample}.record(r, logits, 1, U32, temperatures.repeated(1, n), seeds.repeated(1, n))
	})
}

// The kinds of shaders/reduce.comp.
const (
	toSum = iota
	toMean
	toMin
	toMax
	toArgMin
	toArgMax
	toSample
)

// The ways to combine of shaders/team.glsl.
const addFloats, addIntegers, greatest = 0, 1, 3

// pairWords is the size of a partial result of a reduction, and of an entry of top-k.
const pairWords = 2

func sumType(d DType) DType {
	if d.isFloat() {
		return F32
	}
	return d
}

type reduction struct {
	kind    int
	isExact bool    // a sum of integers
	divisor float32 // of a mean
}

func reduce(r *pipeline.Recorder, name string, kind int, x Tensor, axis int, result DType) Tensor {
	return operation(r, name, []Tensor{x}, func() (Tensor, error) {
		axis, err := x.axis(axis)
		if err != nil {
			return Tensor{}, err
		}
		f := reduction{kind: kind, isExact: kind == toSum && result.isInteger()}
		if x.isEmpty() || hasFewAxes(x, axis) {
			return f.record(r, x, axis, result)
		}
		return f.recordInMemoryOrder(r, x, axis, result)
	})
}

// recordInMemoryOrder permutes the result where record would copy x, which is larger.
func (f reduction) recordInMemoryOrder(r *pipeline.Recorder, x Tensor, axis int, dtype DType) (Tensor, error) {
	var others []int
	for a := range x.shape {
		if a != axis {
			others = append(others, a)
		}
	}
	order := slices.SortedStableFunc(slices.Values(others), func(a, b int) int { return cmp.Compare(x.strides[b], x.strides[a]) })
	sorted := x.permuted(append(order, axis))
	if !hasFewAxes(sorted, len(order)) {
		return f.record(r, x, axis, dtype)
	}
	y, err := f.record(r, sorted, len(order), dtype)
	if err != nil {
		return y, err
	}
	for i, a := range others {
		others[i] = slices.Index(order, a)
	}
	return packed(r, y.permuted(others)), nil
}

func checkIndexable(n int) error {
	if int64(n) >= math.MaxUint32 {
		return fmt.Errorf("an axis of %d is too long for u32 indices", n)
	}
	return nil
}

// record takes, for sampling, the temperatures and seeds repeated along the axis.
func (f reduction) record(r *pipeline.Recorder, x Tensor, axis int, dtype DType, draws ...Tensor) (Tensor, error) {
	n := x.shape[axis]
	if n == 0 && f.kind > toMean {
		return Tensor{}, fmt.Errorf("axis %d is empty, so no element can be chosen", axis)
	}
	if err := checkIndexable(n); err != nil && f.kind >= toArgMin {
		return Tensor{}, err
	}
	y, err := newResult(r, "a reduction", dtype, slices.Delete(x.Shape(), axis, axis+1)...)
	if err != nil || y.isEmpty() {
		return y, err
	}
	if f.divisor = float32(n); n == 0 {
		zeros, _ := newResult(r, "zeros", x.dtype, 2) // a whole word in any type
		r.Zero(zeros)
		x, n, f.divisor = zeros.Slice(0, 0, 1).Broadcast(y.repeated(axis, 1).shape...), 1, float32(math.NaN())
	}
	lines := asLines(axis, append([]Tensor{withFewAxes(r, x, axis), y.repeated(axis, n)}, draws...)...)
	if count, _ := countElements(x.shape); count*x.dtype.bytes() > x.Range().Size {
		// Only counted, so that elements that repeat do not make one step endless.
		lines = append(lines, newLines(r, lines[0], x.dtype, n))
	}
	splitLines(r, append(lines, newCarry(r, lines[0], pairWords)), func(r *pipeline.Recorder, parts []Tensor, s section) {
		y, carry := parts[1].Slice(lineAxis, 0, 1), parts[len(parts)-1].Slice(lineAxis, 0, 1)
		step := lineStep{operands: [4]Tensor{parts[0], y}, first: s.first, resumes: s.first > 0}
		if len(draws) > 0 {
			step.operands[2], step.operands[3] = parts[2], parts[3].Transpose(lineAxis, -1).firstWords()
		}
		if !s.isWhole() {
			step.operands[1] = carry
		}
		if f.fold(r, step); s.isLast && !s.isWhole() {
			f.fold(r, lineStep{operands: [4]Tensor{carry, y}})
		}
	})
	return y, nil
}

// fold reduces each line of a step's first operand to the one element or pair that its second has.
func (f reduction) fold(r *pipeline.Recorder, step lineStep) {
	mostQuads := mostCompared
	if f.kind <= toMean {
		mostQuads = mostSummed
	}
	if step.sharing = shareLines(r, rows.Reduce, step.operands[0], mostQuads); step.pieces > 1 {
		f.fold(r, lineStep{operands: [4]Tensor{f.foldPieces(r, step), step.operands[1]}, resumes: step.resumes})
	} else {
		f.dispatch(r, step)
	}
}

// foldPieces returns a pair for each piece.
func (f reduction) foldPieces(r *pipeline.Recorder, step lineStep) Tensor {
	step.operands[1], step.resumes = newLines(r, step.operands[0], U32, step.pieces, pairWords), false
	f.dispatch(r, step)
	return step.operands[1]
}

func (f reduction) dispatch(r *pipeline.Recorder, step lineStep) {
	how, kind := greatest, f.kind
	if f.kind <= toMean {
		how = addFloats
	}
	if f.isExact {
		how = addIntegers
	}
	if step.operands[0].isPartial() { // fewer pipelines
		kind, step.depth = min(kind, toArgMax), 1
	}
	step.inFours, step.scalar, step.constants = 1, f.divisor, []int{kind, how}
	step.record(r)
}

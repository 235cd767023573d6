package ops

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/kernel/rows"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Reduction says how [Reduce] and [PrefixReduce] combine elements.
type Reduction uint8

// The reductions.
const (
	ReduceSum     = Reduction(rows.Sum)     // as [Sum]
	ReduceMean    = Reduction(rows.Mean)    // as [Mean]
	ReduceProduct = Reduction(rows.Product) // typed as by [Sum]; that of no elements is 1
	ReduceMin     = Reduction(rows.Min)     // as [Min]
	ReduceMax     = Reduction(rows.Max)     // as [Max]
	ReduceAny     = Reduction(rows.Any)     // a Bool: whether some element is not zero
	ReduceAll     = Reduction(rows.All)     // a Bool: whether no element is zero

	// These combine the bits of integers or Bool, and keep the type. Of no elements, the first gives all bits set and the others zero.
	ReduceBitwiseAnd = Reduction(rows.And)
	ReduceBitwiseOr  = Reduction(rows.Or)
	ReduceBitwiseXor = Reduction(rows.Xor)
)

// Reduce combines the elements along some axes, which the result lacks. With none named it takes them all, and gives a scalar.
func Reduce(r *pipeline.Recorder, x Tensor, how Reduction, axes ...int) Tensor {
	return operation(r, "Reduce", []Tensor{x}, func() (Tensor, error) {
		if err := how.check(); err != nil {
			return Tensor{}, err
		}
		if len(axes) == 0 {
			axes = firstAxes(len(x.shape))
		}
		return recordReduction(r, "Reduce", rows.Kind(how), x, axes)
	})
}

func (how Reduction) check() error {
	if how < ReduceSum || how > ReduceBitwiseXor {
		return fmt.Errorf("there is no reduction %d", how)
	}
	return nil
}

// Sum adds along an axis, which the result lacks, as in all reductions. F64 gives F64, and the other floats F32.
// Integers keep their type and wrap round, so [Cast] narrow ones first. Bool is counted as U32. An empty axis gives zero.
func Sum(r *pipeline.Recorder, x Tensor, axis int) Tensor { return reduce(r, "Sum", rows.Sum, x, axis) }

// Mean returns the average along an axis as F32, whatever the type of x, but that F64 stays so. An empty axis gives NaN.
func Mean(r *pipeline.Recorder, x Tensor, axis int) Tensor {
	return reduce(r, "Mean", rows.Mean, x, axis)
}

// Min returns the least element along an axis, or NaN if there is one. An empty axis is an error.
func Min(r *pipeline.Recorder, x Tensor, axis int) Tensor { return reduce(r, "Min", rows.Min, x, axis) }

// Max returns the greatest element along an axis, or NaN if there is one. An empty axis is an error.
func Max(r *pipeline.Recorder, x Tensor, axis int) Tensor { return reduce(r, "Max", rows.Max, x, axis) }

// ArgMin returns as U32 the first index along an axis at which x has its [Min].
func ArgMin(r *pipeline.Recorder, x Tensor, axis int) Tensor {
	return reduce(r, "ArgMin", rows.ArgMin, x, axis)
}

// ArgMax returns as U32 the first index along an axis at which x has its [Max].
func ArgMax(r *pipeline.Recorder, x Tensor, axis int) Tensor {
	return reduce(r, "ArgMax", rows.ArgMax, x, axis)
}

// Sample draws an index for each row of logits [rows, n] from softmax(logits / temperature), and returns U32 [rows].
//
// Temperatures are F32 [rows]; one that is not above zero gives the row's [ArgMax]. Seeds are U32 [rows, 2]:
// a seed, and a counter that must change from draw to draw. Equal pairs give equal draws in any row.
func Sample(r *pipeline.Recorder, logits, temperatures, seeds Tensor) Tensor {
	return operation(r, "Sample", []Tensor{logits, temperatures, seeds}, func() (Tensor, error) {
		if len(logits.shape) != 2 || !logits.dtype.isFloat() {
			return Tensor{}, errors.New("the logits must be a matrix of floats of up to 32 bits")
		}
		count, n := logits.shape[0], logits.shape[1]
		if temperatures.dtype != F32 || !slices.Equal(temperatures.shape, []int{count}) || seeds.dtype != U32 || !slices.Equal(seeds.shape, []int{count, 2}) {
			return Tensor{}, fmt.Errorf("it needs temperatures f32[%d] and seeds u32[%[1]d 2]", count)
		}
		return recordReduction(r, "Sample", rows.Sample, logits, []int{1}, temperatures.repeated(1, n), seeds.repeated(1, n))
	})
}

func reduce(r *pipeline.Recorder, name string, kind rows.Kind, x Tensor, axis int) Tensor {
	return operation(r, name, []Tensor{x}, func() (Tensor, error) { return recordReduction(r, name, kind, x, []int{axis}) })
}

// recordReduction takes, for sampling, the temperatures and seeds repeated along the axis.
func recordReduction(r *pipeline.Recorder, name string, kind rows.Kind, x Tensor, named []int, draws ...Tensor) (Tensor, error) {
	axes, err := x.distinctAxes(named)
	if err != nil {
		return Tensor{}, err
	}
	fold, err := foldOf(r, kind, x)
	if err != nil {
		return Tensor{}, err
	}
	shape, count := x.Shape(), int64(1)
	for _, axis := range slices.Backward(axes) {
		if err := checkLength(fold, axis, shape[axis]); err != nil {
			return Tensor{}, err
		}
		count *= int64(shape[axis])
		shape = slices.Delete(shape, axis, axis+1)
	}
	result := DType(fold.Result())
	if x.isEmpty() {
		f := newFormula(shape)
		return f.result(r, name, f.constant(result, fold.OfNothing()))
	}
	y, err := newResult(r, "a reduction", result, shape...)
	if err != nil {
		return y, err
	}
	spread := y
	for _, axis := range axes {
		spread = spread.repeated(axis, x.shape[axis])
	}
	lineWork{name: name, axes: axes, sides: append([]Tensor{spread}, draws...), mostCost: math.MaxInt, record: reducing{fold, count}.record}.deferOn(r, x)
	return y, nil
}

// distinctAxes returns some axes counted from the start, in order.
func (t Tensor) distinctAxes(named []int) (axes []int, err error) {
	for _, axis := range named {
		if axis, err = t.axis(axis); err != nil {
			return nil, err
		}
		if slices.Contains(axes, axis) {
			return nil, fmt.Errorf("axis %d is named twice", axis)
		}
		axes = append(axes, axis)
	}
	slices.Sort(axes)
	return axes, nil
}

func foldOf(r *pipeline.Recorder, kind rows.Kind, x Tensor) (rows.Fold, error) {
	switch fold := (rows.Fold{Kind: kind, Type: x.dtype.row()}); {
	case fold.IsBitwise() && fold.Type.IsFloat():
		return fold, errors.New("a bitwise reduction takes only integers and bool")
	case x.dtype == F64:
		return fold, needFloat64(r)
	default:
		return fold, nil
	}
}

func checkLength(fold rows.Fold, axis, n int) error {
	switch {
	case n == 0 && fold.Chooses():
		return fmt.Errorf("axis %d is empty, so no element can be chosen", axis)
	case fold.GivesIndex():
		return checkIndexable(n)
	}
	return nil
}

func checkIndexable(n int) error {
	if int64(n) >= math.MaxUint32 {
		return fmt.Errorf("an axis of %d is too long for u32 indices", n)
	}
	return nil
}

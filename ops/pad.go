package ops

import (
	"errors"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/indexing"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Padding is what [Pad] adds along one axis.
type Padding struct {
	Axis int
	// Before and After count the places at the two ends. A negative number takes so many away, once those between are there.
	Before, After int
	// Between counts the places between each two elements.
	Between int
}

// Pad returns x with more places along some axes. They hold a value, which is one element of the type of x, or the zero Tensor for 0.
func Pad(r *pipeline.Recorder, x, value Tensor, paddings ...Padding) Tensor {
	return operation(r, "Pad", append([]Tensor{x}, givenOf([]Tensor{value})...), func() (Tensor, error) {
		if value.isGiven() && (value.dtype != x.dtype || value.Reshape().err != nil) {
			return Tensor{}, fmt.Errorf("the value must be one element of %v", x.dtype)
		}
		p, shape, err := newPadder(x, paddings)
		if err != nil {
			return Tensor{}, err
		}
		result, err := newResult(r, "Pad", x.dtype, shape...)
		if p.value = value; err == nil {
			splitRearranged(r, result, x, p.source, p.recordPart)
		}
		return result, err
	})
}

// padder has a padding for each axis of its operand.
type padder struct {
	shape    []int
	paddings []Padding
	value    Tensor
}

func newPadder(x Tensor, paddings []Padding) (p padder, shape []int, err error) {
	p, shape = padder{shape: x.shape, paddings: make([]Padding, len(x.shape))}, x.Shape()
	isPadded := make([]bool, len(shape))
	for _, padding := range paddings {
		axis, err := x.axis(padding.Axis)
		if err != nil {
			return p, nil, err
		}
		gaps := max(shape[axis]-1, 0)
		switch {
		case isPadded[axis]:
			return p, nil, fmt.Errorf("axis %d is padded twice", axis)
		case padding.Between < 0:
			return p, nil, fmt.Errorf("it cannot put %d places between elements", padding.Between)
		case max(padding.Before, padding.After) > maxElements || min(padding.Before, padding.After) < -maxElements || gaps > 0 && padding.Between >= maxElements/gaps:
			return p, nil, errors.New("the padding is too large")
		}
		padding.Between *= oneIf(gaps > 0)
		length := int64(shape[axis]+gaps*padding.Between) + int64(padding.Before) + int64(padding.After)
		if length < 0 || length > maxElements {
			return p, nil, fmt.Errorf("axis %d would have the length %d", axis, length)
		}
		p.paddings[axis], shape[axis], isPadded[axis] = padding, int(length), true
	}
	return p, shape, nil
}

// source gives the elements along an axis that lie in some places of the result.
func (p padder) source(axis, start, end int) (first, beyond int) {
	padding := p.paddings[axis]
	before := func(place int) int {
		return int(min(units.DivideUp(int64(max(place-padding.Before, 0)), int64(padding.Between+1)), int64(p.shape[axis])))
	}
	return before(start), before(end)
}

func (p padder) recordPart(r *pipeline.Recorder, result, x Tensor, start []int) {
	if x.isEmpty() {
		f := newFormula(result.shape)
		if p.value.isGiven() {
			f.store(r, result, f.load(p.value.Reshape()))
		} else {
			f.store(r, result, f.literal(result.dtype, 0))
		}
		return
	}
	l := lookup{table: x, values: result}
	l.table.shape, l.table.strides = result.Shape(), slices.Clone(x.strides)
	for axis, padding := range p.paddings {
		if x.shape[axis] == result.shape[axis] {
			continue
		}
		first, _ := p.source(axis, start[axis], start[axis])
		a := indexedAxis{along: axis, shift: start[axis] - padding.Before - first*(padding.Between+1)}
		if x.shape[axis] > 1 {
			a.spacing = padding.Between + 1
		}
		l.table.shape, l.table.strides = append(l.table.shape, x.shape[axis]), append(l.table.strides, x.strides[axis])
		l.table.strides[axis], l.axes = 0, append(l.axes, a)
	}
	if p.value.isAbsent() {
		l.bind(r).gather(r, indexing.GatherForm{Missing: indexing.Zeroed})
		return
	}
	filler, offset := bindSpan(r, p.value)
	b := l.bind(r, filler)
	form := indexing.GatherForm{Missing: indexing.Filled, FillerOffset: b.params.Add(offset)}
	b.gather(r, form)
}

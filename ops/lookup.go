package ops

import (
	"errors"
	"fmt"
	"slices"
)

// Index chooses coordinates along one axis of a table, for [GatherAt] and [ScatterAt].
// Unless it is Clamped, a coordinate may be out of range: a gather then gives zero, and a scatter drops the update.
type Index struct {
	Axis int
	// At has the coordinates, of any integer type.
	At Tensor
	// Window, unless it is zero, makes each coordinate the first of so many neighbours, which lie along Axis in
	// the result. No index may be longer than 1 there. Each of the neighbours is in range or out of it for itself.
	Window int
	// FromEnd adds the length of the axis to a negative coordinate, once, as NumPy and ONNX do.
	FromEnd bool
	// Clamped then moves a coordinate to the nearest at which it, or its whole window, is in range, as XLA's Gather does.
	Clamped bool
}

// lookup pairs each element of some values with a place in a table.
type lookup struct {
	// table has the axes of the values, along which it moves or repeats, and then those that are indexed.
	table, values Tensor
	// starts have the axes of the values and one more. Either each indexed axis has its own, or one holds them all along that.
	starts []Tensor
	axes   []indexedAxis
}

// indexedAxis is one of a table along which an element lies at a start, plus its position in a window, plus a shift.
type indexedAxis struct {
	startType          DType // with none, the start is zero
	fromEnd, isClamped bool
	// along is the axis of the values that has the window, or -1.
	along int
	// length and window are those of the whole work, whatever part of it is recorded.
	length, window int
	shift          int
	// spacing, if above 1, is the distance between the coordinates that have an element.
	spacing int
}

func tensorsOf(indices []Index) (all []Tensor) {
	for _, index := range indices {
		all = append(all, index.At)
	}
	return all
}

func checkIndexType(t Tensor) error {
	if !t.dtype.isInteger() {
		return fmt.Errorf("the indices are %v, not integers", t.dtype)
	}
	return nil
}

// newLookup gives the values only their shape.
func newLookup(table Tensor, indices []Index) (l lookup, err error) {
	kept := table // without what the indices choose
	kept.shape, kept.strides = table.Shape(), slices.Clone(table.strides)
	chosen, shapes := make([]int, 0, len(indices)), [][]int{kept.shape}
	for _, index := range indices {
		axis, err := table.axis(index.Axis)
		switch {
		case err != nil:
			return l, fmt.Errorf("the table has no axis %d", index.Axis)
		case slices.Contains(chosen, axis):
			return l, fmt.Errorf("axis %d has two indices", axis)
		case index.Window < 0 || index.Window > maxElements:
			return l, fmt.Errorf("axis %d cannot have a window of %d", axis, index.Window)
		case !index.At.dtype.isInteger():
			return l, checkIndexType(index.At)
		}
		kept.shape[axis], kept.strides[axis] = 1, 0
		chosen, shapes = append(chosen, axis), append(shapes, index.At.shape)
	}
	shape, err := commonShape(shapes...)
	if err != nil {
		return l, fmt.Errorf("the indices do not match each other or the table's other axes: %w", err)
	}
	for i, index := range indices {
		a := indexedAxis{startType: index.At.dtype, fromEnd: index.FromEnd, isClamped: index.Clamped, along: -1, length: table.shape[chosen[i]], window: max(index.Window, 1)}
		if index.Window > 0 {
			if a.along = chosen[i] + len(shape) - len(table.shape); shape[a.along] != 1 {
				return l, fmt.Errorf("axis %d has a window, so the indices must have the length 1 there, not %d", chosen[i], shape[a.along])
			}
			shape[a.along] = index.Window
		}
		l.axes = append(l.axes, a)
	}
	count, err := countElements(shape)
	if err != nil {
		return l, err
	}
	l.table, l.values = kept.spread(shape), Tensor{shape: shape}
	for i, a := range l.axes {
		if a.isClamped && a.window > a.length && count > 0 {
			return l, fmt.Errorf("axis %d has %d elements, too few to clamp %d into", chosen[i], a.length, a.window)
		}
		l.table.shape, l.table.strides = append(l.table.shape, a.length), append(l.table.strides, table.strides[chosen[i]])
		l.starts = append(l.starts, indices[i].At.spread(shape).repeated(len(shape), 1))
	}
	return l, nil
}

// firstAxisIndex is the index of [Gather] and [ScatterAdd], and the shape that they pick.
func firstAxisIndex(table, indices Tensor) (Index, []int, error) {
	if len(table.shape) == 0 {
		return Index{}, nil, errors.New("the table has no axis")
	}
	shape := slices.Concat(indices.shape, table.shape[1:])
	if _, err := countElements(shape); err != nil {
		return Index{}, nil, err
	}
	err := checkIndexType(indices)
	for range table.shape[1:] {
		indices = indices.repeated(len(indices.shape), 1)
	}
	return Index{At: indices}, shape, err
}

func (l lookup) rank() int { return len(l.values.shape) }

func (l lookup) isWindow(axis int) bool {
	return slices.ContainsFunc(l.axes, func(a indexedAxis) bool { return a.along == axis })
}

// isFree is true of an axis of the values along which only the indices say where the table is met, so that places may repeat.
func (l lookup) isFree(axis int) bool {
	return l.values.shape[axis] > 1 && l.table.strides[axis] == 0 && !l.isWindow(axis)
}

// isSlice is true of an axis of the values along which the table moves and no index changes.
func (l lookup) isSlice(axis int) bool {
	return l.table.strides[axis] != 0 && !slices.ContainsFunc(l.starts, func(t Tensor) bool { return t.boundStride(axis) != 0 })
}

// isBatch is true of one along which both do.
func (l lookup) isBatch(axis int) bool { return l.table.strides[axis] != 0 && !l.isSlice(axis) }

// axesThat lists those of the values that pass each test in turn.
func (l lookup) axesThat(tests ...func(axis int) bool) (axes []int) {
	for _, test := range tests {
		for axis := range l.rank() {
			if test(axis) {
				axes = append(axes, axis)
			}
		}
	}
	return axes
}

// indexedAxes lists those of the table.
func (l lookup) indexedAxes() []int { return axesUpTo(len(l.table.shape))[l.rank():] }

func axesUpTo(rank int) []int {
	axes := make([]int, rank)
	for axis := range axes {
		axes[axis] = axis
	}
	return axes
}

// countAlong multiplies some lengths of a shape, which may be far too large for an int.
func countAlong(shape []int, axes ...int) float64 {
	count := 1.0
	for _, axis := range axes {
		count *= float64(shape[axis])
	}
	return count
}

// withoutRepeats keeps one element along each axis that repeats them.
func (t Tensor) withoutRepeats() Tensor {
	for axis, stride := range t.strides {
		if stride == 0 {
			t = t.Slice(axis, 0, min(t.shape[axis], 1))
		}
	}
	return t
}

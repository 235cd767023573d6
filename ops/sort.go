package ops

import (
	"fmt"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/pipeline"
)

// SortOrder is the direction of [Sort] and [ArgSort].
type SortOrder uint8

// The orders.
const (
	Ascending SortOrder = iota
	Descending
)

// Sort returns x with each line along an axis in order. It is stable in both directions: equal elements keep the order that
// they had. NaN counts as greater than all numbers and equal to any other NaN, and -0 equals 0. The bits of each element are kept.
func Sort(r *pipeline.Recorder, x Tensor, axis int, order SortOrder) Tensor {
	return operation(r, "Sort", []Tensor{x}, func() (Tensor, error) {
		values, err := newResult(r, "Sort", x.dtype, x.shape...)
		if err != nil {
			return Tensor{}, err
		}
		return values, sortInto(r, values, Tensor{}, x, axis, order)
	})
}

// ArgSort returns, as U32, the index along the axis that each element of the result of [Sort] has in x.
func ArgSort(r *pipeline.Recorder, x Tensor, axis int, order SortOrder) Tensor {
	return operation(r, "ArgSort", []Tensor{x}, func() (Tensor, error) {
		indices, err := newResult(r, "ArgSort", U32, x.shape...)
		if err != nil {
			return Tensor{}, err
		}
		return indices, sortInto(r, Tensor{}, indices, x, axis, order)
	})
}

// longestSorted keeps the places in a padded line below 2³².
const longestSorted = math.MaxInt32

// sortInto fills new results, of which one may be absent. If their lines are shorter than those of x, they get the first elements.
func sortInto(r *pipeline.Recorder, values, indices, x Tensor, axis int, order SortOrder) error {
	axis, err := x.axis(axis)
	switch {
	case err != nil:
		return err
	case order > Descending:
		return fmt.Errorf("the order is %d, neither Ascending nor Descending", order)
	case int64(x.shape[axis]) > longestSorted:
		return fmt.Errorf("the axis has %d elements, and may have %d", x.shape[axis], longestSorted)
	case x.isEmpty():
		return nil
	}
	job := sortJob{dtype: x.dtype, order: order, source: bitLinesAlong(r, x, axis)}
	if values.isGiven() {
		job.target = bitLinesAlong(r, values, axis)
	}
	if indices.isGiven() {
		job.indices = bitLinesAlong(r, indices, axis)
	}
	r.Split(job.record)
	return nil
}

// sortJob is the sorting of some bit lines. The source and the target
// hold elements, or with one more word, the entries of shaders/sort.glsl.
type sortJob struct {
	dtype DType
	order SortOrder
	// One of target and indices may be absent.
	source, target, indices Tensor
	first                   int // the index of the source's first element
	// tieBits of the indices settle ties, if equal entries may be out of order in the source.
	tieBits int
}

func (j sortJob) size() int { return j.source.shape[bitsAlong] }

// kept is how many of a line's elements are wanted.
func (j sortJob) kept() int {
	if j.target.isAbsent() {
		return j.indices.shape[bitsAlong]
	}
	return j.target.shape[bitsAlong]
}

func (j sortJob) valueWords() int { return 1 + oneIf(j.dtype.bytes() > wordBytes) }

// carriedWords are those of an element between passes: an entry's only if its index is needed.
func (j sortJob) carriedWords() int {
	return j.valueWords() + oneIf(j.indices.isGiven() || j.tieBits > 0 || j.target.elementWords() > j.valueWords())
}

// with changes each operand that is there.
func (j sortJob) with(change func(Tensor) Tensor) sortJob {
	for _, t := range []*Tensor{&j.source, &j.target, &j.indices} {
		if t.isGiven() {
			*t = change(*t)
		}
	}
	return j
}

// leastSortedWhole keeps the steps few under a tiny budget.
const leastSortedWhole = 1024

// mostSortedWhole is the longest line of elements of some words that is not cut.
func mostSortedWhole(limit pipeline.Limit, words int) int {
	entries := roomForOne(limit) / int64(wordBytes*words)
	return int(min(max(entries, leastSortedWhole), longestSorted))
}

func (j sortJob) record(r *pipeline.Recorder, limit pipeline.Limit) {
	if r.Err() != nil {
		return
	}
	if j.size() > mostSortedWhole(limit, max(j.carriedWords(), j.source.elementWords())) {
		j.recordLongLines(r, limit)
		return
	}
	if isSpread(j.source, limit) {
		j.source = duplicate(r, j.source, j.source.dtype)
	}
	near := j.with(func(t Tensor) Tensor {
		if isSpread(t, limit) {
			return newTemporary(r, "sorted lines", t.dtype, t.shape...)
		}
		return t
	})
	near.recordWholeLines(r)
	for _, pair := range [][2]Tensor{{j.target, near.target}, {j.indices, near.indices}} {
		if pair[0].buffer != pair[1].buffer {
			Copy(r, pair[0], pair[1])
		}
	}
}

// isSpread tells whether the gaps in one line take too much of a step, which cannot cut it.
func isSpread(t Tensor, limit pipeline.Limit) bool {
	span := t.block([]int{0, 0}, []int{1, 1}).Range().Size
	return t.strides[bitsAlong] > int64(t.elementWords()) && span > min(limit.View/2, limit.Step/4) && !t.comesInTiles(limit)
}

func (j sortJob) recordWholeLines(r *pipeline.Recorder) {
	operands := slices.DeleteFunc([]Tensor{j.source, j.target, j.indices}, Tensor.isAbsent)
	short, fits := j.shortKernel(r)
	if !fits {
		// These only stand for what passes between the steps.
		for range 2 {
			operands = append(operands, newBitLines(r, "entries", j.source, j.size()+j.size()/4, j.carriedWords()))
		}
	}
	if r.Err() != nil {
		return
	}
	splitTiles(r, bitsAlong, operands, func(r *pipeline.Recorder, parts []Tensor, _ []int) {
		part := j.with(func(Tensor) (next Tensor) {
			next, parts = parts[0], parts[1:]
			return next
		})
		if fits {
			part.sortShort(r, short)
		} else {
			part.sortByDigits(r)
		}
	})
}

package ops

import (
	"math"
	"math/bits"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/pipeline"
)

// A line that is too long for a step is sorted by Leighton's columnsort. Which entries a step needs
// does not depend on their values, so the planner can page it, and they cross the link in three passes.

// sortColumns is a line, padded and cut into columns. The height is even, a multiple of the count, and at least 2(count-1)².
type sortColumns struct{ count, height int }

// columnsFor returns the fewest columns that are no higher than most. If there are none such, each will be cut again.
func columnsFor(n, most int) (c sortColumns) {
	for count := 2; c.count == 0 || c.height > most; count++ {
		height, unit := units.DivideUp(n, count), 2*count
		if height/count >= 2048 {
			unit *= 64 // so that halves of columns are aligned
		}
		if height = units.RoundUp(height, unit); height < 2*(count-1)*(count-1) {
			break
		}
		c = sortColumns{count, height}
	}
	return c
}

// stepsToSort is about how many a line takes.
func stepsToSort(n, most int) float64 {
	const sortsInColumn, copiesInColumn, stepsByDigits = 4, 5, 30
	if n <= most {
		return float64(1 + stepsByDigits*oneIf(n > leastSortedWhole))
	}
	c := columnsFor(n, most)
	return float64(c.count) * (sortsInColumn*stepsToSort(c.height, most) + copiesInColumn*float64(units.DivideUp(c.height, most)))
}

func (j sortJob) recordLongLines(r *pipeline.Recorder, limit pipeline.Limit) {
	most := mostSortedWhole(limit, j.valueWords()+1)
	affordsSteps(r, float64(j.source.bitLineCount())*stepsToSort(j.size(), most), j.source)
	c, inners := columnsFor(j.size(), most), j.source.shape[bitsInner]
	for number := 0; number < j.source.bitLineCount() && r.Err() == nil; number++ {
		outer, inner := number/inners, number%inners
		line := j.with(func(t Tensor) Tensor { return t.block([]int{outer, inner}, []int{outer + 1, inner + 1}) })
		s := columnSort{line, c, r, limit}
		s.collect(s.mix(s.deal()))
	}
}

// columnSort is the sorting of one line. Between its passes the entries are a square of runs, with a column along each side.
type columnSort struct {
	sortJob
	sortColumns
	r     *pipeline.Recorder
	limit pipeline.Limit
}

func (s columnSort) newSquare() Tensor {
	return newTemporary(s.r, "runs of sorted entries", U32, s.count, s.count, s.height/s.count, s.valueWords()+1)
}

func (s columnSort) newColumn() Tensor {
	return newTemporary(s.r, "a column of entries", U32, 1, 1, s.height, s.valueWords()+1)
}

func (s columnSort) asColumn(runs Tensor) Tensor { return runs.Reshape(1, 1, s.height, -1) }

// deal sorts each column, and deals its entries out in turn to a run for each other one.
func (s columnSort) deal() Tensor {
	dealt := s.newSquare()
	for i := 0; i < s.count && s.r.Err() == nil; i++ {
		first, column := min(i*s.height, s.size()), s.newColumn()
		n := min(s.height, s.size()-first)
		if n > 0 {
			part := s.sortJob
			part.source, part.first = s.source.Slice(bitsAlong, first, first+n), s.first+first
			part.target, part.indices = column.Slice(bitsAlong, 0, n), Tensor{}
			part.record(s.r, s.limit)
		}
		for word, value := range s.lastEntry() {
			Fill(s.r, column.Slice(bitsAlong, n, s.height).Slice(bitsWords, word, word+1), float64(value))
		}
		Copy(s.r, dealt.Slice(0, i, i+1), column.Reshape(1, -1, s.count, s.valueWords()+1).Transpose(1, 2))
	}
	return dealt
}

// lastEntry pads a line: no other goes after it.
func (s columnSort) lastEntry() []uint32 {
	sign, infinity := s.signAndInfinity()
	low, top := uint32(0), sign|infinity
	if s.order == Ascending {
		low, top = math.MaxUint32, math.MaxUint32>>(32-s.topBits())^sign
	}
	return []uint32{low, top, math.MaxUint32}[2-s.valueWords():]
}

// mix sorts what was dealt to each column. Those runs are in the order of the source, and so are their equal entries.
func (s columnSort) mix(dealt Tensor) Tensor {
	mixed := s.newSquare()
	for i := 0; i < s.count && s.r.Err() == nil; i++ {
		part := sortJob{dtype: s.dtype, order: s.order, tieBits: s.tieBits, source: s.across(dealt, i), target: s.asColumn(mixed.Slice(0, i, i+1))}
		part.record(s.r, s.limit)
	}
	return mixed
}

// across copies the run of some number from each column.
func (s columnSort) across(square Tensor, run int) Tensor {
	return s.asColumn(Contiguous(s.r, square.Slice(1, run, run+1)))
}

// collect sorts the runs of each number, which leaves each entry within half a column of its place, and then the halves that meet.
func (s columnSort) collect(mixed Tensor) {
	part := sortJob{dtype: s.dtype, order: s.order, tieBits: max(s.tieBits, bits.Len(uint(s.size())))}
	half := s.height / 2
	var halves []Tensor
	for i, done := 0, 0; done < s.kept() && s.r.Err() == nil; i++ {
		column := s.newColumn()
		if i < s.count {
			part.source, part.target, part.indices = s.across(mixed, i), column, Tensor{}
			part.record(s.r, s.limit)
			halves = append(halves, column.Slice(bitsAlong, 0, half))
		}
		end := min(done+len(halves)*half, s.kept())
		results := sortJob{target: s.target, indices: s.indices}.with(func(t Tensor) Tensor { return t.Slice(bitsAlong, done, end) })
		part.source, part.target, part.indices = Concat(s.r, bitsAlong, halves...), results.target, results.indices
		part.record(s.r, s.limit)
		halves, done = []Tensor{column.Slice(bitsAlong, half, s.height)}, end
	}
}

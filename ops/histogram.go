package ops

import (
	"errors"
	"fmt"
	"math"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/sorting"
	"github.com/scoria-gpu/scoria/pipeline"
)

// BinCount counts how often each integer from 0 up to bins occurs in each line along an axis. The result is
// U32, with bins as the length of that axis. Other values are not counted. Bool counts as 0 and 1.
func BinCount(r *pipeline.Recorder, x Tensor, axis, bins int) Tensor {
	return operation(r, "BinCount", []Tensor{x}, func() (Tensor, error) {
		if !x.dtype.isInteger() && x.dtype != Bool {
			return Tensor{}, errors.New("it counts integers; Histogram counts floats")
		}
		if bins < 0 || int64(bins) > math.MaxInt32 {
			return Tensor{}, fmt.Errorf("there are %d bins, and may be from 0 to %d", bins, math.MaxInt32)
		}
		_, beyond := x.dtype.row().Range() // the bits of a negative number lie there
		return binning{lastBin: uint32(min(float64(max(bins, 1)), beyond) - 1)}.count(r, x, axis, bins)
	})
}

// mostFloatBins keeps the rounding of a bin's number in f32 below one.
const mostFloatBins = 1 << 21

// Histogram counts the floats of each line along an axis in bins of equal width from low to high. The result is U32, with bins
// as the length of that axis. A bin includes its lower edge, and the last one high too. NaN and values outside are not counted.
// The arithmetic is f32, with low and high rounded to it. F64 has its own, and needs the device's Float64 feature.
func Histogram(r *pipeline.Recorder, x Tensor, axis, bins int, low, high float64) Tensor {
	return operation(r, "Histogram", []Tensor{x}, func() (Tensor, error) {
		if !x.dtype.row().IsFloat() {
			return Tensor{}, errors.New("it counts floats; Cast integers first, or use BinCount")
		}
		if bins < 1 || bins > mostFloatBins {
			return Tensor{}, fmt.Errorf("there are %d bins, and may be from 1 to %d", bins, mostFloatBins)
		}
		from, to, narrowest, widest := low, high, 0x1p-1000, math.MaxFloat64
		if x.dtype != F64 {
			from, to, narrowest, widest = float64(float32(low)), float64(float32(high)), 0x1p-100, 0x1p126
		}
		width := (to - from) / float64(bins)
		if !(width >= narrowest && to-from <= widest) {
			return Tensor{}, fmt.Errorf("from %v to %v is no range for %d bins: it must rise by at least %.2g for each, and by at most %.2g", low, high, bins, narrowest, widest)
		}
		b := binning{lastBin: uint32(bins - 1)}
		if x.dtype == F64 {
			return b.count(r, wideBins(r, x, bins, low, high), axis, bins)
		}
		b.floatType, b.low, b.high, b.width, b.binsInUnit = x.dtype, float32(from), float32(to), float32(width), float32(1/width)
		return b.count(r, x, axis, bins)
	})
}

// wideBins gives the bin of each F64, or bins if it has none.
func wideBins(r *pipeline.Recorder, x Tensor, bins int, low, high float64) Tensor {
	from, none := Full(r, F64, low), Full(r, U32, float64(bins))
	bin := Cast(r, Div(r, Sub(r, x, from), Full(r, F64, (high-low)/float64(bins))), U32)
	bin = Select(r, LessEqual(r, x, Full(r, F64, high)), Minimum(r, bin, Full(r, U32, float64(bins-1))), none)
	return Select(r, GreaterEqual(r, x, from), bin, none)
}

// binning says which bin an element is in. With no float type it is its own.
type binning struct {
	floatType                    DType
	lastBin                      uint32
	low, high, width, binsInUnit float32
}

func (b binning) count(r *pipeline.Recorder, x Tensor, axis, bins int) (Tensor, error) {
	axis, err := x.axis(axis)
	switch {
	case r.Err() != nil:
		return Tensor{}, nil
	case err != nil:
		return Tensor{}, err
	case int64(x.shape[axis]) > math.MaxUint32:
		return Tensor{}, fmt.Errorf("an axis of %d is too long for u32 counts", x.shape[axis])
	}
	shape := x.Shape()
	shape[axis] = bins
	counts, err := newResult(r, "counts in bins", U32, shape...)
	if err != nil || counts.isEmpty() {
		return counts, err
	}
	if r.Zero(counts); x.isEmpty() {
		return counts, nil
	}
	if elements, _ := countElements(x.shape); elements*x.dtype.bytes() > x.Range().Size {
		x = packed(r, x) // or nothing would bound the work of a step
	}
	source, target := bitLinesAlong(r, x, axis), bitLinesAlong(r, counts, axis)
	const binAxis, elementAxis = bitsAlong, bitsAlong + 1
	operands := []Tensor{source.repeated(binAxis, bins), target.repeated(elementAxis, x.shape[axis])}
	splitTiles(r, elementAxis+1, operands, func(r *pipeline.Recorder, parts []Tensor, start []int) {
		b.add(r, parts[0].unrepeated(binAxis), parts[1].unrepeated(elementAxis), start[binAxis])
	})
	return counts, nil
}

// histogramParams are the push constants of shaders/histogram.comp.
type histogramParams struct {
	Lines, Inners, Size          uint32
	Span, Pieces                 uint32
	FirstBin, Bins, LastBin      uint32
	Low, High, Width, BinsInUnit float32
	Source, Counts               bitPlace
}

// add counts bit lines in the bins from some first one on.
func (b binning) add(r *pipeline.Recorder, source, counts Tensor, firstBin int) {
	// Shared counts come in two sizes, to spare pipelines. The larger fills the shared memory that every device has.
	const fewBins, manyBins = 512, 4096
	// A workgroup takes enough elements to pay for adding its counts, and few enough to keep its loop short.
	const elementsForBin, mostForInvocation, workgroupsInCore = 8, 1024, 8
	v, ok := sorting.Histogram.ChooseFirst(r, "all")
	if !ok {
		return
	}
	lines, n, bins := source.bitLineCount(), source.shape[bitsAlong], counts.shape[bitsAlong]
	sharedBins, span, pieces := 0, v.Tile.Size(), 1
	groups := int(units.DivideUp(int64(lines)*int64(n), int64(span)))
	if bins <= manyBins && n >= max(span, bins) {
		if sharedBins = fewBins; bins > fewBins {
			sharedBins = manyBins
		}
		wanted := units.DivideUp(workgroupsInCore*int(catalog.WorkgroupsToFill(r.Info())), lines)
		span = min(units.RoundUp(max(n/wanted, elementsForBin*bins), span), mostForInvocation*v.Tile.Invocations)
		pieces = (n-1)/span + 1
		groups = lines * pieces
	}
	sourceBytes, sourcePlace := bindBitLines(r, source)
	countBytes, countPlace := bindBitLines(r, counts)
	r.Dispatch(v.Load(r, v.Tile.Invocations, sharedBins, source.elementWords(), int(b.floatType)), pipeline.Groups(groups, 1, 1), histogramParams{
		Lines: uint32(lines), Inners: uint32(source.shape[bitsInner]), Size: uint32(n), Span: uint32(span), Pieces: uint32(pieces),
		FirstBin: uint32(firstBin), Bins: uint32(bins), LastBin: b.lastBin, Low: b.low, High: b.high, Width: b.width, BinsInUnit: b.binsInUnit,
		Source: sourcePlace, Counts: countPlace,
	}, sourceBytes, countBytes)
}

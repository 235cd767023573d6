package ops

import (
	"math"
	"math/bits"

	"github.com/x448/float16"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/sorting"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// sortParams are the push constants of shaders/sort.glsl.
type sortParams struct {
	Lines, Inners           uint32
	Size, Kept              uint32
	First                   uint32
	Sign, Infinity          uint32
	Flip                    uint32
	Pieces                  uint32
	KeyWord, Shift          uint32
	Source, Target, Indices bitPlace
}

type sortKernel = catalog.Variant[sorting.Tile]

// topBits are those in the top word of an element.
func (j sortJob) topBits() int { return min(j.dtype.row().Bits(), 32) }

// signAndInfinity are bits of the top word, or zero if the type has no such thing.
func (j sortJob) signAndInfinity() (sign, infinity uint32) {
	if row := j.dtype.row(); row.IsFloat() || row.IsSigned() {
		sign = 1 << (j.topBits() - 1)
	}
	switch j.dtype {
	case F16:
		infinity = uint32(float16.Inf(1).Bits())
	case F32, BF16:
		infinity = math.Float32bits(float32(math.Inf(1))) >> (32 - j.topBits())
	case F64:
		infinity = uint32(math.Float64bits(math.Inf(1)) >> 32)
	}
	return sign, infinity
}

// bind returns the views of the source, the target and the indices. An absent result repeats the other.
func (j sortJob) bind(r *pipeline.Recorder, pieces int) (sortParams, []memory.View) {
	params := sortParams{
		Lines: uint32(j.source.bitLineCount()), Inners: uint32(j.source.shape[bitsInner]), Size: uint32(j.size()), Kept: uint32(j.kept()),
		First: uint32(j.first), Flip: -uint32(oneIf(j.order == Descending)), Pieces: uint32(pieces),
	}
	params.Sign, params.Infinity = j.signAndInfinity()
	var source memory.Range
	source, params.Source = bindBitLines(r, j.source)
	var results []memory.View
	bindResult := func(t Tensor) (place bitPlace) {
		if t.isGiven() {
			var bytes memory.Range
			bytes, place = bindBitLines(r, t)
			results = append(results, asResult(t, bytes))
		}
		return place
	}
	params.Target, params.Indices = bindResult(j.target), bindResult(j.indices)
	return params, []memory.View{source, results[0], results[len(results)-1]}
}

// constants are those of shaders/sort.glsl, and the kernel's own.
func (j sortJob) constants(tile sorting.Tile, own int) []int {
	return []int{
		tile.Invocations, tile.Items, j.valueWords(), j.source.elementWords(), j.target.elementWords(),
		oneIf(j.target.sharesWords()), oneIf(j.indices.isGiven()), own,
	}
}

// shortTile has half the workgroup if that holds a line.
func (j sortJob) shortTile(v sortKernel) sorting.Tile {
	v.Tile.Invocations >>= oneIf(j.size() <= v.Tile.Size()/2)
	return v.Tile
}

// shortKernel finds one that can sort a whole line in shared memory, if there is any.
func (j sortJob) shortKernel(r *pipeline.Recorder) (sortKernel, bool) {
	keyBytes := wordBytes * (j.valueWords() + oneIf(j.tieBits > 0))
	return sorting.Short.Find(r, catalog.Job[sorting.Tile]{Class: "all", Cost: func(v sortKernel) (int64, bool) {
		return 0, j.size() <= v.Tile.Size() && j.shortTile(v).Size()*keyBytes <= r.Info().Limits.SharedBytes
	}})
}

func (j sortJob) sortShort(r *pipeline.Recorder, v sortKernel) {
	tile, spanBits := j.shortTile(v), bits.Len(uint(j.size()-1))
	params, views := j.bind(r, spanBits)
	groups := units.DivideUp(j.source.bitLineCount(), tile.Size()>>spanBits)
	r.Dispatch(v.Load(r, j.constants(tile, oneIf(j.tieBits > 0))...), pipeline.Groups(groups, 1, 1), params, views...)
}

// sortDigit is where a digit lies in a key of shaders/sort.glsl.
type sortDigit struct{ word, shift uint32 }

// digits are in the order of the passes, the least significant first.
func (j sortJob) digits() (all []sortDigit) {
	for word, width := range []int{j.tieBits, 32 * (j.valueWords() - 1), j.topBits()} {
		for shift := 0; shift < width; shift += sorting.DigitBits {
			all = append(all, sortDigit{uint32(word), uint32(shift)})
		}
	}
	return all
}

// sortByDigits has a pass for each digit, which counts the digits in each tile, sums the counts and moves the entries.
func (j sortJob) sortByDigits(r *pipeline.Recorder) {
	words, digits := j.carriedWords(), j.digits()
	entries := newBitLines(r, "entries", j.source, j.size(), words)
	between := sortJob{dtype: j.dtype, source: entries, target: entries}
	v, ok := sorting.Radix.Choose(r, catalog.Job[sorting.Tile]{
		Class: [...]string{1: "word", 2: "pair", 3: "triple"}[words],
		Shader: func(v sortKernel) pipeline.Shader {
			return v.Specialized(between.constants(v.Tile, sorting.DigitBits)...)
		},
		Cost: func(v sortKernel) (int64, bool) { return 0, v.Tile.RadixSharedBytes() <= r.Info().Limits.SharedBytes },
	})
	if !ok {
		return
	}
	pass := j
	for number, digit := range digits {
		if pass.target, pass.indices = j.target, j.indices; number < len(digits)-1 {
			pass.target, pass.indices = newBitLines(r, "entries", j.source, j.size(), words), Tensor{}
		}
		pass.sortByDigit(r, v, digit)
		pass.source = pass.target
	}
}

func (j sortJob) sortByDigit(r *pipeline.Recorder, v sortKernel, digit sortDigit) {
	lines, tiles := j.source.bitLineCount(), units.DivideUp(j.size(), v.Tile.Size())
	counts, grid := newTemporary(r, "counts of digits", U32, lines, tiles<<sorting.DigitBits), pipeline.Groups(lines*tiles, 1, 1)
	params, views := j.bind(r, tiles)
	params.KeyWord, params.Shift = digit.word, digit.shift
	reading := sortJob{dtype: j.dtype, source: j.source}
	r.Dispatch(sorting.DigitCounter(v).Load(r, reading.constants(v.Tile, sorting.DigitBits)...), grid, params, views[0], asResult(counts, counts.Range()))
	sums := PrefixSum(r, counts, 1)
	r.Dispatch(v.Load(r, j.constants(v.Tile, sorting.DigitBits)...), grid, params, append(views, sums)...)
}

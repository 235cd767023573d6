package ops

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/elements"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

const fusedRotaryBindings = 10

// rotaryJob is what a dispatch of the rotary kernel does to its streams.
type rotaryJob struct {
	Rotation
	// counts says that a sequence has one position, from which its tokens count.
	counts              bool
	hasLengths, hasRows bool
	// caches says that a lone stream goes to a cache. Of three, the last two do.
	caches bool
	part   rotaryPart
}

// rotaryStream goes from [sequences, tokens, heads, dim] to the same, or to a cache viewed as [rows, capacity, heads, dim].
type rotaryStream struct{ from, to Tensor }

type rotaryPart struct{ FirstToken, FirstPosition, RowShift, SequenceStride, TokenStride uint32 }

// rotaryStrides places each end of a stream.
type rotaryStrides [2]headPlace

type rotarySizes struct {
	Tokens                     divisor
	Count, CacheRows, Capacity uint32
	Offsets                    uint32
}

type fusedRotaryParams struct {
	Streams [3]rotaryStrides
	Sizes   rotarySizes
}

type singleRotaryParams struct {
	Stream rotaryStrides
	Sizes  rotarySizes
	Part   rotaryPart
}

// rotate computes y from x [..., heads, dim] and positions [...].
func (job rotaryJob) rotate(r *pipeline.Recorder, x, y, positions Tensor) {
	leading := len(positions.shape)
	operands := []Tensor{x, y, positions.repeated(leading, x.shape[leading])}
	if leading != 2 {
		operands = mergeAxes(leading, operands...)
	}
	if len(operands[0].shape) == 3 {
		for i, t := range operands {
			operands[i] = t.repeated(0, 1)
		}
	}
	if len(operands[0].shape) > 4 { // the kernel walks two leading axes, and these three merge once they are contiguous
		if x, positions = packed(r, x), packed(r, positions); r.Err() == nil {
			job.rotate(r, x, y, positions)
		}
		return
	}
	splitAxes(r, 3, operands, func(r *pipeline.Recorder, parts []Tensor, start []int) {
		job := job
		job.part.FirstToken = uint32(start[1])
		job.dispatch(r, []rotaryStream{{parts[0], parts[1]}}, parts[2])
	})
}

// updateCaches takes the streams of q, k and v, and controls of [batch, 1].
func (job rotaryJob) updateCaches(r *pipeline.Recorder, limit pipeline.Limit, streams []rotaryStream, controls []Tensor) {
	operands := slices.Clone(controls)
	for _, s := range streams {
		operands = append(operands, s.from, s.to)
	}
	if r.Info().Limits.StorageBindings >= fusedRotaryBindings && !slices.ContainsFunc(operands, Tensor.isEmpty) &&
		areWithin(limit, append(operands, job.Table)...) {
		job.dispatch(r, streams, controls...)
		return
	}
	if q := streams[0]; !q.from.isEmpty() {
		rotaryJob{Rotation: job.Rotation, counts: true}.rotate(r, q.from, q.to, controls[0].Broadcast(q.from.shape[:2]...))
	}
	joined := controls[0]
	if len(controls) > 1 {
		joined = Concat(r, 1, controls...)
	}
	job.caches = true
	job.writeCache(r, streams[1], joined)
	job.Table = job.Table.Slice(0, 0, 0)
	job.writeCache(r, streams[2], joined)
}

// writeCache offers each token to every window of the cache that it may belong in, because only the device knows which.
func (job rotaryJob) writeCache(r *pipeline.Recorder, s rotaryStream, controls Tensor) {
	if s.from.isEmpty() {
		return
	}
	// Each side is counted twice, which leaves half of a step to the other.
	splitAxes(r, 3, []Tensor{s.to, s.to}, func(r *pipeline.Recorder, windows []Tensor, corner []int) {
		window, first, end := windows[0], 0, s.from.shape[0]
		if !job.hasRows {
			first, end = min(corner[0], end), min(corner[0]+window.shape[0], end)
		}
		x := s.from.Slice(0, first, end).Slice(2, corner[2], corner[2]+window.shape[2])
		splitAxes(r, 3, []Tensor{x, x}, func(r *pipeline.Recorder, parts []Tensor, start []int) {
			job, part, sequence := job, parts[0], first+start[0]
			job.part = rotaryPart{
				FirstToken: uint32(start[1]), FirstPosition: uint32(corner[1]),
				RowShift: uint32(sequence*oneIf(!job.hasRows) - corner[0]),
			}
			stream := rotaryStream{part, window.Slice(2, start[2], start[2]+part.shape[2])}
			job.dispatch(r, []rotaryStream{stream}, controls.Slice(0, sequence, sequence+part.shape[0]))
		})
	})
}

// bindStreams returns the views of both ends of each stream, and whether all heads start at whole quads.
func bindStreams(r *pipeline.Recorder, streams []rotaryStream) (strides [3]rotaryStrides, views []memory.View, aligned bool) {
	aligned = true
	for i, s := range streams {
		for end, t := range []Tensor{s.from, s.to} {
			bytes, place := bindHeads(r, t)
			strides[i][end], views, aligned = place, append(views, bytes), aligned && place.isAlignedTo(4)
		}
	}
	return strides, views, aligned
}

// bindLookups binds the table, positions, lengths and rows. The last three are the controls, or the columns of the only one.
func (job rotaryJob) bindLookups(r *pipeline.Recorder, spare memory.View, controls []Tensor) (views []memory.View, offsets uint32) {
	views = slices.Repeat([]memory.View{spare}, 4)
	bind := func(slot int, t Tensor, column int) {
		bytes, offset := bindSpan(r, t)
		views[slot], offsets = bytes, offsets|(offset+uint32(column))<<(8*slot)
	}
	if !job.Table.isEmpty() {
		bind(0, job.Table, 0)
	}
	next := 0
	for i, given := range []bool{true, job.hasLengths, job.hasRows} {
		if given {
			control := min(next, len(controls)-1)
			bind(1+i, controls[control], next-control)
			next++
		}
	}
	return views, offsets
}

func (job rotaryJob) dispatch(r *pipeline.Recorder, streams []rotaryStream, controls ...Tensor) {
	fused, f := len(streams) > 1, elements.Rotary
	if fused {
		f = elements.FusedRotary
	}
	x, cache := streams[0].from, streams[len(streams)-1].to
	v, ok := f.ChooseFirst(r, x.dtype.String())
	if !ok {
		return
	}
	strides, views, aligned := bindStreams(r, streams)
	lookups, offsets := job.bindLookups(r, spareBinding(views[0]), controls)
	views = slices.Insert(views, 2, lookups...)

	dim, pairs, heads := x.shape[3], job.Table.shape[0], 0
	wide := aligned && dim%8 == 0 && pairs%4 == 0 && offsets%4 == 0
	constants := []int{
		v.Tile.Invocations, dim, pairs, oneIf(job.Pairing == PairAdjacent), oneIf(wide),
		oneIf(job.counts), oneIf(job.hasLengths), oneIf(job.hasRows), oneIf(!job.caches),
	}
	for _, s := range streams {
		constants, heads = append(constants, s.from.shape[2], int(s.from.dtype), int(s.to.dtype)), heads+s.from.shape[2]
	}
	items := x.shape[0] * x.shape[1] * heads * units.DivideUp(dim, 2+6*oneIf(wide))
	sizes := rotarySizes{newDivisor(x.shape[1]), uint32(items), uint32(cache.shape[0]), uint32(cache.shape[1]), offsets}
	var params any = fusedRotaryParams{strides, sizes}
	if !fused {
		job.part.SequenceStride, job.part.TokenStride = uint32(controls[0].strides[0]), uint32(controls[0].strides[1]*int64(oneIf(!job.counts)))
		params = singleRotaryParams{strides[0], sizes, job.part}
	}
	r.Dispatch(v.Load(r, constants...), pipeline.Items(items), params, views...)
}

package ops

import (
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/attention"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// attentionJob is an attention, or a part of one. Its tensors all have the axes batch, head, line and dim.
type attentionJob struct {
	q, k, v, result Tensor
	options         AttentionOptions
	variant         attention.Variant
	// position is that of the first query, before Positions is added.
	position int
	// k and v start at firstKey and firstSequence of the whole, which ends at lastSequence.
	firstKey, firstSequence, lastSequence int
}

func (a attentionJob) dim() int   { return a.q.shape[3] }
func (a attentionJob) keys() int  { return a.k.shape[2] }
func (a attentionJob) group() int { return a.q.shape[1] / a.k.shape[1] }

// A unit is one KV head of one batch entry, and its rows are the queries of all the heads that use it.
func (a attentionJob) units() int { return a.q.shape[0] * a.k.shape[1] }
func (a attentionJob) rows() int  { return a.q.shape[2] * a.group() }

func (a attentionJob) work() float64 {
	return 4 * float64(a.units()) * float64(a.rows()) * float64(a.keys()) * float64(a.dim())
}

// slotElements holds the sums of one row, as attention_sums.glsl lays them out.
func (a attentionJob) slotElements() int { return units.RoundUp(a.dim(), 4) + 4 }

// slotBytes is the size of a slot for every row.
func (a attentionJob) slotBytes() int64 {
	return int64(a.units()) * int64(a.rows()) * int64(a.slotElements()) * wordBytes
}

// attentionParams mirrors attention.glsl.
type attentionParams struct {
	Q, K, V, Result                        headPlace
	Lengths, Positions, Rows               uint32
	Scale                                  float32
	KVHeads, Group, Units, RowCount        uint32
	FirstKey, Keys                         uint32
	FirstSequence, Sequences, LastSequence uint32
	Diagonal                               int32
	Splits, IsPartial                      uint32
}

type attentionMergeParams struct {
	Result                      headPlace
	Rows, Queries, Heads        uint32
	Slots, First, Count, Target uint32
}

// optionBytes is the most of Lengths, Positions or Rows that a step binds, so that offsets and strides fit in 16 bits.
const optionBytes = 64 * units.KiB

const absentOption = math.MaxUint32

// bindOption returns an option's bytes, and its place as attention.glsl reads it.
func bindOption(r *pipeline.Recorder, t Tensor, q memory.View) (bytes memory.Range, place uint32) {
	if t.isAbsent() {
		return spareBinding(q).Range(), absentOption
	}
	bytes, offset := bindSpan(r, t)
	return bytes, offset | t.boundStride(0)<<16
}

// joinOptions copies the options and then q into one view, and moves their places to match.
func (a attentionJob) joinOptions(r *pipeline.Recorder, p *attentionParams, q memory.Range, options []memory.View) memory.Range {
	var front int64
	for _, option := range options {
		front += units.RoundUp(option.Range().Size, packBytes)
	}
	joined, at := memory.Placeholder(front+q.Size, memory.Scratch, "attention options and queries").Range(), int64(0)
	for i, place := range []*uint32{&p.Lengths, &p.Positions, &p.Rows} {
		if size := options[i].Range().Size; *place != absentOption {
			r.Copy(joined.Section(at, size), options[i])
			*place, at = *place+uint32(at/wordBytes), at+size
		}
	}
	r.Copy(joined.Section(front, q.Size), q)
	p.Q[0] += uint32(front / a.q.dtype.bytes())
	return joined
}

func (a attentionJob) joinsOptions() bool {
	options := a.options.tensors()
	return attention.HasFourBindings(a.variant) && slices.ContainsFunc(options[:], Tensor.isGiven)
}

// dispatch writes the result, or if slots are given, a slot of sums for each split.
func (a attentionJob) dispatch(r *pipeline.Recorder, k attention.Kernel, splits int, slots Tensor) {
	p := attentionParams{
		Scale:   float32(float64(a.options.Scale) * math.Log2E),
		KVHeads: uint32(a.k.shape[1]), Group: uint32(a.group()), Units: uint32(a.units()), RowCount: uint32(a.rows()),
		FirstKey: uint32(a.firstKey), Keys: uint32(a.keys()),
		FirstSequence: uint32(a.firstSequence), Sequences: uint32(a.k.shape[0]), LastSequence: uint32(a.lastSequence),
		Diagonal: int32(a.keys()), Splits: uint32(splits),
	}
	if a.options.Causal {
		p.Diagonal = int32(a.position + 1 - a.firstKey)
	}
	target := a.result
	if slots.isGiven() {
		target, p.IsPartial = slots, 1
	}
	views := make([]memory.View, attention.Bindings)
	views[0], p.Q = bindHeads(r, a.q)
	views[1], p.K = bindHeads(r, a.k)
	views[2], p.V = bindHeads(r, a.v)
	views[3], p.Result = bindHeads(r, target)
	views[4], p.Lengths = bindOption(r, a.options.Lengths, views[0])
	views[5], p.Positions = bindOption(r, a.options.Positions, views[0])
	views[6], p.Rows = bindOption(r, a.options.Rows, views[0])
	if a.joinsOptions() {
		views[0] = a.joinOptions(r, &p, views[0].Range(), views[4:])
	}
	if a.rows() <= k.PartRows {
		views[1], views[2] = pipeline.ReadOnce(views[1]), pipeline.ReadOnce(views[2])
	}
	problem := a.problem()
	grid := pipeline.Groups(int(k.Workgroups(problem))*splits, 1, 1).WithWork(int64(min(a.work(), 1<<62)))
	r.Dispatch(r.Load(k.Shader(problem)), grid, p, views...)
}

// recordPieces attends to keys that come in pieces, each of them split among workgroups. After each piece its
// sums are merged with those so far. These alternate between the first and the last slot, so none is read and written at once.
func (a attentionJob) recordPieces(r *pipeline.Recorder, pieces []attentionJob, k attention.Kernel, splits int) {
	if len(pieces) == 1 && splits == 1 {
		pieces[0].dispatch(r, k, 1, Tensor{})
		return
	}
	carries := oneIf(len(pieces) > 1)
	count := splits + 2*carries
	slots := newTemporary(r, "attention sums", F32, a.q.shape[0], a.q.shape[2], a.q.shape[1], count*a.slotElements())
	for i, piece := range pieces {
		piece.dispatch(r, k, splits, slots.Transpose(1, 2).Slice(3, carries*a.slotElements(), (carries+splits)*a.slotElements()))
		p := attentionMergeParams{Slots: uint32(count), First: uint32(carries), Count: uint32(splits + min(i, 1))}
		if i%2 == 1 {
			p.First, p.Target = 0, uint32(count-1)
		}
		if i == len(pieces)-1 {
			p.Target = p.Slots
		}
		a.merge(r, slots, p)
	}
}

func (a attentionJob) merge(r *pipeline.Recorder, slots Tensor, p attentionMergeParams) {
	v, ok := attention.Merge.Choose(r, attention.MergeJob(int(p.Count)))
	if !ok {
		return
	}
	rows := a.units() * a.rows()
	p.Rows, p.Queries, p.Heads = uint32(rows), uint32(a.q.shape[2]), uint32(a.q.shape[1])
	var result memory.Range
	result, p.Result = bindHeads(r, a.result)
	groups := units.DivideUp(rows*units.DivideUp(a.dim(), 4), v.Tile.Invocations/v.Tile.Shares)
	r.Dispatch(v.Load(r, v.Tile.Invocations, a.dim(), v.Tile.Shares), pipeline.Groups(groups, 1, 1), p, slots, result)
}

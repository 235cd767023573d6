package ops

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// The ways to cut an attention. From byKey on, the pieces add to the same results and need a merge.
const (
	byBatch = iota
	byKVHead
	byGroupHead // among the heads that share the job's one KV head
	byQuery
	byKey
	bySequence // of those that Rows chooses from
	attentionCuts
)

// attentionExtent is a length for each way to cut.
type attentionExtent [attentionCuts]int

func (a attentionJob) extent() attentionExtent {
	e := attentionExtent{a.q.shape[0], a.k.shape[1], a.group(), a.q.shape[2], a.keys(), 1}
	if a.options.Rows.isGiven() {
		e[bySequence] = a.k.shape[0]
	}
	return e
}

func (a attentionJob) slice(by, start, end int) attentionJob {
	queries := func(axis, start, end int) {
		a.q, a.result = a.q.Slice(axis, start, end), a.result.Slice(axis, start, end)
	}
	keys := func(axis int) { a.k, a.v = a.k.Slice(axis, start, end), a.v.Slice(axis, start, end) }
	switch by {
	case byBatch:
		queries(0, start, end)
		for _, t := range []*Tensor{&a.options.Lengths, &a.options.Positions, &a.options.Rows} {
			if t.isGiven() {
				*t = t.Slice(0, start, end)
			}
		}
		if a.options.Rows.isAbsent() {
			return a.slice(bySequence, start, end)
		}
	case byKVHead:
		queries(1, start*a.group(), end*a.group())
		keys(1)
	case byGroupHead:
		queries(1, start, end)
	case byQuery:
		queries(2, start, end)
		a.position += start
	case byKey:
		keys(2)
		a.firstKey += start
	case bySequence:
		keys(0)
		a.firstSequence += start
	}
	return a
}

// parts cuts the job to an extent, in the ways from first up to end.
func (a attentionJob) parts(e attentionExtent, first, end int) []attentionJob {
	if first == end {
		return []attentionJob{a}
	}
	n := a.extent()[first]
	if n <= e[first] {
		return a.parts(e, first+1, end)
	}
	var all []attentionJob
	for start := 0; start < n; start += e[first] {
		all = append(all, a.slice(first, start, min(start+e[first], n)).parts(e, first+1, end)...)
	}
	return all
}

func (a attentionJob) recordWithin(r *pipeline.Recorder, limit pipeline.Limit) {
	const manyParts = 64
	e := a.extentWithin(r.Info(), limit)
	if a.countParts(e) > manyParts {
		a, e = a.withHeadsApart(r, e, limit)
	}
	if !affordsSteps(r, a.countParts(e), a.q, a.k) {
		return
	}
	parts := a.parts(e, byBatch, byKey)
	k := parts[0].kernel(r.Info()) // for the ragged parts too, which saves pipelines
	for _, part := range parts {
		if part.options.Causal && part.options.Positions.isAbsent() {
			part = part.slice(byKey, 0, max(part.position+part.q.shape[2], 1))
		}
		pieces := part.parts(e, byKey, attentionCuts)
		part.recordPieces(r, pieces, k, pieces[0].splits(k, r.Info(), limit))
	}
}

func (a attentionJob) countParts(e attentionExtent) float64 {
	whole := a.extent()
	return plan.CountParts(whole[:], e[:])
}

// withHeadsApart copies operands whose heads are interleaved, as in a fused projection, if the job then takes far fewer
// parts than those of extent e. Such a head spans all the others, so only cuts by query and by key help, and those multiply.
func (a attentionJob) withHeadsApart(r *pipeline.Recorder, e attentionExtent, limit pipeline.Limit) (attentionJob, attentionExtent) {
	const worthwhile = 8
	changing := func(change func(Tensor) Tensor) attentionJob {
		job := a
		for _, t := range []*Tensor{&job.q, &job.k, &job.v} {
			if t.boundStride(1) > 0 && t.strides[1] < t.strides[2] {
				*t = change(*t)
			}
		}
		return job
	}
	larger := changing(func(t Tensor) Tensor { return newTemporary(r, "only counted", t.dtype, t.shape...) }).extentWithin(r.Info(), limit)
	if worthwhile*a.countParts(larger) > a.countParts(e) {
		return a, e
	}
	return changing(func(t Tensor) Tensor { return packed(r, t) }), larger
}

// extentWithin returns the parts that keep to a limit and bind the fewest bytes.
func (a attentionJob) extentWithin(device vk.Info, limit pipeline.Limit) attentionExtent {
	whole, smallest := a.extent(), attentionExtent{1, 1, 1, 1, 1, 1}
	return attentionExtent(plan.Limit(limit).Split(whole[:], smallest[:], func(part []int) plan.Measure {
		if part[byGroupHead] < whole[byGroupHead] && part[byKVHead] > 1 {
			return plan.Measure{Excess: math.Inf(1)}
		}
		first := a
		for by, n := range part {
			if n < whole[by] {
				first = first.slice(by, 0, n)
			}
		}
		m := first.measure(a, device, limit)
		m.Cost = plan.CountParts(whole[:], part) * float64(bytesInStep+linkSlowness*m.Total)
		return m
	}))
}

// measure is for a part of the whole.
func (a attentionJob) measure(whole attentionJob, device vk.Info, limit pipeline.Limit) plan.Measure {
	m := plan.Measure{Work: a.work()}
	if loops := device.Limits.LoopIterations; loops > 0 {
		// A kernel loops at most once for each key. The rest is room for loops that a driver does not unroll.
		m.Excess = plan.Over(float64(a.keys()), float64((loops+1)/8))
	}
	size := func(t Tensor) int64 { return t.Range().Size + plan.Granule }
	slots := a.splits(a.kernel(device), device, limit)
	if a.keys() < whole.keys() || a.extent()[bySequence] < whole.extent()[bySequence] {
		slots += 2
	} else if slots == 1 {
		slots = 0
	}
	queries := size(a.q)
	for _, t := range a.options.tensors() {
		if m.Excess, m.Widest = m.Excess+plan.Over(float64(size(t)), optionBytes), max(m.Widest, size(t)); a.joinsOptions() {
			queries += size(t)
		} else {
			m.Total += size(t)
		}
	}
	for _, bytes := range []int64{queries, size(a.k), size(a.v), size(a.result), int64(slots) * a.slotBytes()} {
		m.Widest, m.Total = max(m.Widest, bytes), m.Total+bytes
	}
	return m
}

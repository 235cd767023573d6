package ops

import (
	"github.com/scoria-gpu/scoria/internal/paging"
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
	return countParts(whole[:], e[:])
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

// extentWithin halves the job in whichever way helps most, until it keeps to a limit or nothing helps.
func (a attentionJob) extentWithin(device vk.Info, limit pipeline.Limit) attentionExtent {
	part := a
	if loops := device.Limits.LoopIterations; loops > 0 {
		// A kernel loops at most once for each key. The rest is room for loops that a driver does not unroll.
		part = part.slice(byKey, 0, min(part.keys(), (loops+1)/8))
	}
	for {
		excess, e := part.excess(a, device, limit), part.extent()
		if excess == 0 {
			return e
		}
		// An operand that no cut shrinks must not make the others shrink for ever.
		best, mostGain, found := part, excess/64, false
		for by, n := range e {
			if n == 1 || by == byGroupHead && e[byKVHead] > 1 {
				continue
			}
			half := part.slice(by, 0, n-middle(n))
			gain := excess - half.excess(a, device, limit)
			if by >= byKey {
				gain /= 2
			}
			if gain > mostGain {
				best, mostGain, found = half, gain, true
			}
		}
		if !found {
			return e
		}
		part = best
	}
}

// excess adds up by how many times a part of the whole passes each of its limits.
func (a attentionJob) excess(whole attentionJob, device vk.Info, limit pipeline.Limit) (excess float64) {
	over := func(amount float64, most int64) { excess += max(amount/float64(max(most, 1))-1, 0) }
	size := func(t Tensor) int64 { return t.Range().Size + paging.Granule }
	slots := a.splits(a.kernel(device), device, limit)
	if a.keys() < whole.keys() || a.extent()[bySequence] < whole.extent()[bySequence] {
		slots += 2
	} else if slots == 1 {
		slots = 0
	}
	queries, total := size(a.q), int64(0)
	for _, t := range a.options.tensors() {
		over(float64(size(t)), min(optionBytes, limit.View))
		if a.joinsOptions() {
			queries += size(t)
		} else {
			total += size(t)
		}
	}
	for _, bytes := range []int64{queries, size(a.k), size(a.v), size(a.result), int64(slots) * a.slotBytes()} {
		over(float64(bytes), limit.View)
		total += bytes
	}
	over(float64(total), limit.Step)
	over(a.work(), limit.Work)
	return excess
}

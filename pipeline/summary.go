package pipeline

import (
	"math"
	"slices"
)

// Summary is what a recording asks of a device on which all of it is resident. The body of an If or a While
// counts once. Sums stop at the largest int64.
type Summary struct {
	// Steps are dispatches, copies and zeroings. Barriers stand between those that must wait for each other.
	Steps    int64 `json:"steps"`
	Barriers int64 `json:"barriers"`
	// Bytes adds up the views of every step, also where a kernel touches only part of one, as a lookup does.
	Bytes int64 `json:"bytes"`
	// Work adds up the operations that were declared with [Grid.WithWork].
	Work int64 `json:"work"`
	// PeakBytes is the buffers and placeholders that the steps name, whole, and the arena of the temporaries.
	PeakBytes int64 `json:"peak_bytes"`
}

// Summarize records body and adds it up. It compiles and allocates nothing, so with
// placeholders for its buffers it can describe work that the device could never hold.
// The results of operations count even if body keeps them nowhere.
func (rt *Runtime) Summarize(body func(*Recorder)) (Summary, error) {
	p, err := rt.record(keepingResults(body))
	if err != nil {
		return Summary{}, err
	}
	return p.summary(), nil
}

func keepingResults(body func(*Recorder)) func(*Recorder) {
	if body == nil {
		return nil
	}
	return func(r *Recorder) {
		r.engine().KeepResults()
		body(r)
	}
}

// Summarize is [Runtime.Summarize] for one shape, which is taken as it is and not raised to a bucket.
func (f *Function) Summarize(shape Shape) (Summary, error) {
	if !f.isPrepared() {
		return Summary{}, errNotPrepared
	}
	return f.runtime.Summarize(func(r *Recorder) { f.body(r, shape) })
}

// Summarize is [Runtime.Summarize] for a run over all rows, in the largest chunks that the strategy allows.
// The peak includes all the rows. Of several devices it describes the first that works, as if that did all.
func (p *Pass) Summarize() (Summary, error) {
	if err := p.check(); err != nil {
		return Summary{}, err
	}
	l := p.stream.firstWorking()
	rows := l.mostRows(l.runtime.room())
	full, err := p.record(l, l.widestShape(rows))
	for ; err != nil && rows > 1; full, err = p.record(l, l.widestShape(rows)) {
		rows = (rows + 1) / 2 // a grid may be within the device's limits for fewer
	}
	if err != nil {
		return Summary{}, err
	}
	each, total := full.summary(), Summary{}
	total.add(each, l.rows.Count/rows)
	if rest := l.rows.Count % rows; rest > 0 {
		last, err := p.record(l, l.shapeAt(l.rows.Count-rest, rest))
		if err != nil {
			return Summary{}, err
		}
		total.add(last.summary(), 1)
	}
	total.PeakBytes = addTimes(l.bytes(), max(each.PeakBytes-full.chunk.Input.Size, 0), 1)
	return total, nil
}

func (p *Program) summary() Summary {
	steps := p.engine().Resident()
	sum := Summary{Steps: int64(steps.CountSteps()), PeakBytes: steps.Demand().Whole}
	if len(steps.Steps) > 0 {
		sum.Barriers = int64(slices.Max(steps.Levels(steps.Steps)))
	}
	for work := range p.engine().DeclaredWork() {
		sum.Work = addTimes(sum.Work, work, 1)
	}
	for _, s := range steps.Steps {
		for _, a := range s.Accesses {
			sum.Bytes = addTimes(sum.Bytes, a.Size, 1)
		}
	}
	return sum
}

// add leaves the peak as it is.
func (s *Summary) add(other Summary, times int64) {
	s.Steps, s.Barriers = addTimes(s.Steps, other.Steps, times), addTimes(s.Barriers, other.Barriers, times)
	s.Bytes, s.Work = addTimes(s.Bytes, other.Bytes, times), addTimes(s.Work, other.Work, times)
}

func addTimes(sum, n, times int64) int64 {
	if times > 0 && n > (math.MaxInt64-sum)/times {
		return math.MaxInt64
	}
	return sum + n*times
}

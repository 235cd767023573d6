package models

import (
	"cmp"
	"fmt"

	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/workload"
)

// Profile describes one batch, from its recording. It compiles and allocates nothing.
func (e *Encoder) Profile(b Bucket) (workload.Profile, error) {
	if err := cmp.Or(e.lifetime().Err(), b.check()); err != nil {
		return workload.Profile{}, err
	}
	if b.Tokens > e.runner.maxTokens {
		return workload.Profile{}, fmt.Errorf("models: a text has at most %d tokens, so a batch cannot be %d of %d", e.runner.maxTokens, b.Texts, b.Tokens)
	}
	return profileOf(pipeline.Shape{"texts": b.Texts, "tokens": b.Tokens}, e.runner.functions()[0])
}

// Profile describes one new token for each of the decoder's sequences with their context full,
// from its recording. It compiles and allocates nothing.
func (d *Decoder) Profile() (workload.Profile, error) {
	if err := d.lifetime().Err(); err != nil {
		return workload.Profile{}, err
	}
	var steps []*pipeline.Function
	for _, s := range d.programs.stages() {
		if s.end > s.first {
			steps = append(steps, s.step)
		}
	}
	return profileOf(pipeline.Shape{sequencesAxis: d.options.Sequences}, steps...)
}

// profileOf describes functions that run in turn.
func profileOf(shape pipeline.Shape, functions ...*pipeline.Function) (workload.Profile, error) {
	var sum pipeline.Summary
	for _, f := range functions {
		s, err := f.Summarize(shape)
		if err != nil {
			return workload.Profile{}, err
		}
		sum.Steps, sum.Barriers, sum.Work = sum.Steps+s.Steps, sum.Barriers+s.Barriers, sum.Work+s.Work
		sum.Bytes, sum.PeakBytes = sum.Bytes+s.Bytes, sum.PeakBytes+s.PeakBytes
	}
	return workload.ProfileOf(sum)
}

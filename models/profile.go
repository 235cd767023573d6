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
	return profileOf(e.runner.function, pipeline.Shape{"texts": b.Texts, "tokens": b.Tokens})
}

// Profile describes one new token for each of the decoder's sequences with their context full,
// from its recording. It compiles and allocates nothing.
func (d *Decoder) Profile() (workload.Profile, error) {
	if err := d.lifetime().Err(); err != nil {
		return workload.Profile{}, err
	}
	return profileOf(d.programs.step, pipeline.Shape{sequencesAxis: d.options.Sequences})
}

func profileOf(f *pipeline.Function, shape pipeline.Shape) (workload.Profile, error) {
	summary, err := f.Summarize(shape)
	if err != nil {
		return workload.Profile{}, err
	}
	return workload.ProfileOf(summary)
}

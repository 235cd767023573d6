package ops

import (
	"context"
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/kernel"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/timing/stopwatch"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Families names the jobs that kernels do, for [Problem] and [ResetTuning].
func Families() []string { return kernel.Names() }

// checkFamilies returns an error that lists the families if a name is not one of them.
func checkFamilies(names ...string) error {
	for _, name := range names {
		if _, err := kernel.Named(name); err != nil {
			return fmt.Errorf("ops: %w", err)
		}
	}
	return nil
}

// Problem is work to tune kernels on.
type Problem struct {
	// Record is called many times, and must give the same result from each run.
	Record func(*pipeline.Recorder) Tensor
	// Families are those to tune. The default is all that the work uses.
	Families []string
	// Tolerance is how far a kernel's floats may be from the default's, as a part of the largest.
	// Zero means 1e-4 for an F32 result, and two roundings for a 16-bit one. Integers must be equal.
	Tolerance float64
}

// Tuning is the outcome for one class of a family's problems.
type Tuning struct {
	Family  string `json:"family"`
	Class   string `json:"class"`
	Default Timing `json:"default"`
	// Winner is the default unless another kernel was clearly faster.
	Winner Timing `json:"winner"`
	// Tried counts the kernels, and Rejected names those whose result differed from the default's.
	Tried    int      `json:"tried"`
	Rejected []string `json:"rejected,omitempty"`
}

// Timing is the median time of a whole problem with one kernel.
type Timing struct {
	Kernel  string  `json:"kernel"`
	Seconds float64 `json:"seconds"`
}

// Tuner finds the fastest kernels for a device, which nothing else may use meanwhile. Winners apply to
// later recordings at once, and to later processes after [pipeline.Runtime.SaveChoices].
type Tuner struct {
	device   *scoria.Device
	contests *catalog.Tuner
	// time measures a recording, in which the named kernel is forced.
	time func(ctx context.Context, kernel string, body func(*pipeline.Recorder)) (stopwatch.Samples, error)
}

// NewTuner returns a tuner that has tuned nothing yet.
func NewTuner(device *scoria.Device) *Tuner {
	if device == nil {
		return &Tuner{}
	}
	return &Tuner{device, catalog.NewTuner(device.Runtime()), func(ctx context.Context, _ string, body func(*pipeline.Recorder)) (stopwatch.Samples, error) {
		return stopwatch.For(device.Info()).Repeated(ctx, device.Runtime(), body)
	}}
}

// Tune times every kernel that can do a problem. Similar problems form a class and share a winner, so it leaves out
// classes that this tuner has met before, and those with one kernel. After an error, the class in hand is as it was.
func (t *Tuner) Tune(ctx context.Context, p Problem) (tunings []Tuning, err error) {
	switch {
	case t == nil || t.device == nil:
		return nil, errors.New("ops: the tuner has no device")
	case p.Record == nil:
		return nil, errors.New("ops: the problem to tune has no Record")
	case !(p.Tolerance >= 0 && p.Tolerance <= 1):
		return nil, fmt.Errorf("ops: the problem's tolerance is %v, and must be from 0 to 1", p.Tolerance)
	}
	if err := checkFamilies(p.Families...); err != nil {
		return nil, err
	}
	c := &trial{Tuner: t, problem: p}
	outcomes, err := t.contests.Tune(ctx, catalog.Work{Choices: c.choices, Time: c.run, Agree: c.agree}, p.Families)
	for _, o := range outcomes {
		tunings = append(tunings, Tuning{o.Family, o.Class, Timing{o.Taken, o.DefaultSeconds}, Timing{o.Winner, o.WinnerSeconds}, len(o.Able), o.Rejected})
	}
	return tunings, err
}

// ResetTuning forgets the winners of some families, or of all if none is named.
// Later processes forget them after [pipeline.Runtime.SaveChoices].
func ResetTuning(device *scoria.Device, families ...string) error {
	if device == nil {
		return errors.New("ops: ResetTuning: the device is nil")
	}
	if err := checkFamilies(families...); err != nil {
		return err
	}
	if len(families) == 0 {
		families = Families()
	}
	for _, name := range families {
		catalog.Forget(device.Runtime(), name)
	}
	return nil
}

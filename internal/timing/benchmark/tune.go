package benchmark

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/timing/stopwatch"
	"github.com/scoria-gpu/scoria/ops"
)

// Tuner finds a device's fastest kernels on the cases. Of those whose problems are of one class, the first decides.
type Tuner struct {
	device   *scoria.Device
	tensors  *ops.Tuner
	searches *catalog.Tuner
}

// NewTuner returns a tuner that has tuned nothing yet.
func NewTuner(device *scoria.Device) *Tuner {
	return &Tuner{device, ops.NewTuner(device), catalog.NewTuner(device.Runtime())}
}

// Tune takes a case at the size that suits the device, for those of the families that it is typical of.
func (t *Tuner) Tune(ctx context.Context, c Case, families []string) (tunings []ops.Tuning, err error) {
	if families = c.Kernels(families); len(families) == 0 {
		return nil, nil
	}
	if task := c.task(c.scaleFor(t.device)); task.search != nil {
		tunings, err = t.tuneSearch(ctx, *task.search, families)
	} else {
		tunings, err = t.tuneRecording(ctx, task, ops.Problem{Families: families, Tolerance: agreement[c.rounding]})
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Name, err)
	}
	return tunings, nil
}

// agreement is how far two kernels may differ if only one rounds. Zero leaves the default.
var agreement = map[rounding]float64{toF16: 2e-3, toInt8: 2e-2}

func (t *Tuner) tuneRecording(ctx context.Context, task task, p ops.Problem) (tunings []ops.Tuning, err error) {
	var release func() error
	if p.Record, release, err = task.load(t.device); err == nil {
		tunings, err = t.tensors.Tune(ctx, p)
	}
	return tunings, errors.Join(err, release())
}

// mostTunedRows fill any device. The data is made and uploaded again for each kernel, so more would only take longer.
const mostTunedRows = 1 << 19

func (t *Tuner) tuneSearch(ctx context.Context, s search, families []string) (tunings []ops.Tuning, err error) {
	s.data.shape = []int{min(s.data.shape[0], mostTunedRows), s.data.shape[1]}
	outcomes, err := t.searches.Tune(ctx, catalog.Work{
		Choices: func() (choices []catalog.Choice, err error) {
			choices = catalog.Observe(catalog.On(t.device), func() { _, _, err = s.figures(ctx, t.device, stopwatch.Watch{}) })
			return choices, err
		},
		Time: func(ctx context.Context, _ string) (stopwatch.Samples, []byte, error) {
			samples, figures, err := s.figures(ctx, t.device, stopwatch.For(t.device.Info()))
			return samples, units.Cast[byte](figures), err
		},
		Agree: figuresAgree,
	}, families)
	for _, o := range outcomes {
		tunings = append(tunings, ops.Tuning{
			Family: o.Family, Class: o.Class, Tried: len(o.Able), Rejected: o.Rejected,
			Default: ops.Timing{Kernel: o.Taken, Seconds: o.DefaultSeconds}, Winner: ops.Timing{Kernel: o.Winner, Seconds: o.WinnerSeconds},
		})
	}
	return tunings, err
}

// figuresAgree compares two results of [search.figures]. Those that are not whole numbers are about 1.
func figuresAgree(got, want []byte) bool {
	return slices.EqualFunc(units.Cast[float64](got), units.Cast[float64](want), func(g, w float64) bool { return math.Abs(g-w) <= 1e-5 })
}

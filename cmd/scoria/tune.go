package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/kernel"
	"github.com/scoria-gpu/scoria/internal/timing/benchmark"
	"github.com/scoria-gpu/scoria/ops"
)

type tuneJob struct {
	job
	reset bool
}

type tuneReport struct {
	deviceName
	File    string       `json:"file"`
	Classes []ops.Tuning `json:"classes"`
}

func tuneCommand() *cobra.Command {
	var j tuneJob
	command := &cobra.Command{
		Use:   "tune [FAMILY...]",
		Short: "Find the fastest kernels for the device, and keep them",
		Long:  "Find the fastest kernels for the device, and keep them. The families are " + strings.Join(ops.Families(), ", ") + ".",
	}
	command.Flags().BoolVar(&j.reset, "reset", false, "forget what was kept, and measure nothing")
	j.device.strategy.onlyOne = true
	j.attach(command, j.run)
	return command
}

func (j *tuneJob) run(ctx context.Context, families []string) error {
	for _, name := range families {
		if _, err := kernel.Named(name); err != nil {
			return err
		}
	}
	if len(families) == 0 {
		families = ops.Families()
	}
	report := tuneReport{Classes: []ops.Tuning{}}
	if err := j.onOneDevice(func(device *scoria.Device) (err error) {
		// Saving now changes nothing, and shows before the long wait whether it can be done.
		if _, err := device.Runtime().SaveChoices(); err != nil {
			return err
		}
		if j.reset {
			err = ops.ResetTuning(device, families...)
		} else {
			err = j.tune(ctx, device, families, &report)
		}
		if err == nil {
			report.deviceName = nameOf(device.Info())
			report.File, err = device.Runtime().SaveChoices()
		}
		return err
	}); err != nil {
		return err
	}
	return j.print(report, report.table())
}

func (j *tuneJob) tune(ctx context.Context, device *scoria.Device, families []string, report *tuneReport) error {
	cases, err := benchmark.Select()
	if err != nil {
		return err
	}
	cases = slices.DeleteFunc(cases, func(c benchmark.Case) bool { return len(c.Kernels(families)) == 0 })
	tuner := benchmark.NewTuner(device)
	for i, c := range cases {
		j.progress.show("tuning", int64(i), int64(len(cases)))
		tunings, err := tuner.Tune(ctx, c, families)
		if err != nil {
			return err
		}
		for _, t := range tunings {
			if report.Classes = append(report.Classes, t); len(t.Rejected) > 0 {
				j.note("on %s, the results of %s differ from those of %s; please report this", c.Name, strings.Join(t.Rejected, ", "), t.Default.Kernel)
			}
		}
	}
	return ctx.Err()
}

func (r tuneReport) table() [][]string {
	rows := [][]string{{"device", r.Device}, {"file", r.File}}
	if len(r.Classes) > 0 {
		rows = append(rows, nil, strings.Fields("family class tried default time winner time speed-up"))
	}
	for _, t := range r.Classes {
		winner := []string{"the default", "-", "-"}
		if t.Winner != t.Default {
			winner = []string{t.Winner.Kernel, benchmark.Duration(t.Winner.Seconds), fmt.Sprintf("%.2f", t.Default.Seconds/t.Winner.Seconds)}
		}
		rows = append(rows, append([]string{t.Family, t.Class, fmt.Sprint(t.Tried), t.Default.Kernel, benchmark.Duration(t.Default.Seconds)}, winner...))
	}
	return rows
}

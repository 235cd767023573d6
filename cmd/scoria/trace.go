package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/files/atomicfile"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// checkTrace keeps the trace from replacing a file that the command reads or writes.
func (j *job) checkTrace(command *cobra.Command, args []string) error {
	if j.trace != "" && j.device.strategy.all {
		return errors.New("--trace takes one run; name one --strategy")
	}
	others := slices.Clone(args)
	command.Flags().Visit(func(f *pflag.Flag) {
		if f.Name != "trace" && f.Value.Type() == "string" {
			others = append(others, f.Value.String())
		}
	})
	if model := command.Flags().Lookup("model"); model != nil && isOfModel(j.trace, model.Value.String()) {
		return fmt.Errorf("%s: this file is in the model's folder; name another for --trace", j.trace)
	}
	if slices.ContainsFunc(others, func(path string) bool { return sameFile(j.trace, path) }) {
		return fmt.Errorf("%s: the command uses this file already; name another for --trace", j.trace)
	}
	return nil
}

// isOfModel reports whether a file exists in a model's folder, or in one of its modules' folders.
func isOfModel(path, model string) bool {
	_, err := os.Stat(path)
	folder := filepath.Dir(path)
	return err == nil && (sameFile(folder, model) || sameFile(filepath.Join(folder, ".."), model))
}

// traced calls work. With --trace it also writes the trace, and prints each device's table by kernel.
func (j *job) traced(work func() error) error {
	if j.trace == "" {
		return work()
	}
	file := addOutput(&j.outputs, j.trace, atomicfile.Create)
	if j.outputs.err != nil {
		return j.outputs.err
	}
	devices, start := j.group.Devices(), clock.Now()
	profilers, lags := make([]*pipeline.Profiler, len(devices)), make([]time.Duration, len(devices))
	for i, device := range devices {
		var err error
		lags[i] = clock.Since(start)
		if profilers[i], err = device.Runtime().StartProfiler(); err != nil {
			return err
		}
	}
	if err := work(); err != nil {
		return err
	}
	j.progress.clear()
	var all pipeline.Profile
	for i, device := range devices {
		profile, err := profilers[i].Stop(context.Background()) // the work is done, so nothing is left to wait for
		if len(devices) > 1 && errors.Is(err, vk.ErrDeviceLost) {
			j.note("the trace lacks %s", device.Info().Name)
			continue
		} else if err != nil {
			return err
		}
		if len(devices) > 1 {
			name := fmt.Sprintf("%d: %s", i, device.Info().Name)
			_, _ = fmt.Fprintln(j.stderr, name)
			for at := range profile.Spans {
				span := &profile.Spans[at]
				span.Lane, span.Start = pipeline.Lane(name+", ")+span.Lane, span.Start+lags[i]
			}
		}
		_, _ = fmt.Fprint(j.stderr, profile)
		all.Spans, all.Dropped = append(all.Spans, profile.Spans...), all.Dropped+profile.Dropped
	}
	if all.Dropped > 0 {
		j.note("the trace lacks the last %d spans; the table counts them", all.Dropped)
	}
	return all.WriteTrace(file)
}

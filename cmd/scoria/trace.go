package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/files/atomicfile"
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

// traced calls work. With --trace it also writes the trace, and prints the table by kernel.
func (j *job) traced(device *scoria.Device, work func(*scoria.Device) error) error {
	if j.trace == "" {
		return work(device)
	}
	file := addOutput(&j.outputs, j.trace, atomicfile.Create)
	if j.outputs.err != nil {
		return j.outputs.err
	}
	profiler, err := device.Runtime().StartProfiler()
	if err != nil {
		return err
	}
	if err := work(device); err != nil {
		return err
	}
	profile, err := profiler.Stop(context.Background()) // the work is done, so nothing is left to wait for
	if err != nil {
		return err
	}
	if err := profile.WriteTrace(file); err != nil {
		return err
	}
	j.progress.clear()
	_, _ = fmt.Fprint(j.stderr, profile)
	if profile.Dropped > 0 {
		j.note("the trace lacks the last %d spans; the table counts them", profile.Dropped)
	}
	return nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/internal/matrixfile"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/vk"
)

// job is what every command that computes has: the common flags, and the means to talk to the user.
type job struct {
	device deviceFlags
	asJSON bool
	trace  string

	stdout, stderr io.Writer
	progress       *progress
	noted          []string
}

// attach gives a command the common flags, and makes it call run.
func (j *job) attach(command *cobra.Command, run func(ctx context.Context, args []string) error) {
	command.Flags().BoolVar(&j.asJSON, "json", false, "print JSON")
	command.Flags().StringVar(&j.trace, "trace", "", "write a trace for ui.perfetto.dev to this file, and print the time by kernel")
	j.device.addTo(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		j.stdout, j.stderr, j.progress = command.OutOrStdout(), command.ErrOrStderr(), newProgress(command.ErrOrStderr())
		defer j.progress.clear()
		if err := j.checkTrace(command, args); err != nil {
			return err
		}
		return run(command.Context(), args)
	}
}

// onDevice opens the device that the flags name, calls work, and closes it. No command opens one in another way.
func (j *job) onDevice(strategy memory.Strategy, work func(*scoria.Device) error) (err error) {
	defer j.progress.clear()
	options := []scoria.Option{scoria.WithDevice(j.device.device), scoria.WithStrategy(strategy), scoria.WithBudget(int64(j.device.budget))}
	if j.device.noSoftware {
		options = append(options, scoria.WithoutSoftware())
	}
	device, err := scoria.Open(options...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, device.Close()) }()
	if info := device.Info(); info.Type == vk.Software {
		j.note("%s is a software driver, and runs on the CPU", info.Name)
	}
	if j.trace != "" {
		return j.traced(device, work)
	}
	return work(device)
}

// note says something once, however many strategies run.
func (j *job) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(j.noted, text) {
		j.noted = append(j.noted, text)
		j.progress.clear()
		tell(j.stderr, "note: %s", text)
	}
}

func (j *job) openMatrix(ctx context.Context, path string, o matrixfile.Options) (*matrixfile.Matrix, error) {
	o.Progress = func(done, total int64) { j.progress.show("reading", done, total) }
	matrix, err := matrixfile.Open(ctx, path, o)
	if err != nil {
		return nil, err
	}
	for _, note := range matrix.Notes() {
		j.note("%s: %s", path, note)
	}
	return matrix, nil
}

func dataOf(m *matrixfile.Matrix) cluster.Data {
	return cluster.Data{Source: m, Rows: m.Rows(), Columns: m.Columns()}
}

// about puts the first file's name in front of an error, unless it starts with one of the names.
func about(err error, paths ...string) error {
	if slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(err.Error(), path) }) {
		return err
	}
	return fmt.Errorf("%s: %w", paths[0], err)
}

func takesFiles(n int, what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) != n {
			return fmt.Errorf("%s takes %s, and was given %d", command.Name(), what, len(args))
		}
		return nil
	}
}

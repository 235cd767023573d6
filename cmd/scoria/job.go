package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/vk"
)

// job is what every command that computes has: the common flags, and the means to talk to the user.
type job struct {
	device deviceFlags
	asJSON bool
	trace  string

	// group is the open devices, of which there is one without --devices.
	group *scoria.Group

	stdout, stderr io.Writer
	progress       *progress
	noted          []string
	outputs        outputFiles
}

// attach gives a command the common flags, and makes it call run.
// The outputs replace their files only if all of that succeeds.
func (j *job) attach(command *cobra.Command, run func(ctx context.Context, args []string) error) {
	addJSONFlag(command, &j.asJSON)
	command.Flags().StringVar(&j.trace, "trace", "", "write a trace for ui.perfetto.dev to `FILE`, and print the time by kernel")
	j.device.addTo(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		j.talkThrough(command)
		defer j.progress.clear()
		if err := j.checkTrace(command, args); err != nil {
			return err
		}
		defer j.outputs.abort()
		if err := run(command.Context(), args); err != nil {
			return err
		}
		return j.outputs.commit()
	}
}

func (j *job) talkThrough(command *cobra.Command) {
	j.stdout, j.stderr, j.progress = command.OutOrStdout(), command.ErrOrStderr(), newProgress(command.ErrOrStderr())
}

// attachShared is attach for a command that also takes --devices. Its work runs on j.group, and its report is j.runReport.
func (j *job) attachShared(command *cobra.Command, run func(ctx context.Context, args []string) error) {
	command.Flags().Var(&j.device.several, "devices", "share the work among a `LIST` of devices such as 0,1, or all for every GPU; --budget is for each")
	j.attach(command, func(ctx context.Context, args []string) error {
		if flags := command.Flags(); flags.Changed("device") && flags.Changed("devices") {
			return errors.New("give --device or --devices, not both")
		}
		return run(ctx, args)
	})
}

// onDevice opens the devices that the flags name as j.group, calls work with the first, and closes them.
func (j *job) onDevice(strategy memory.Strategy, work func(*scoria.Device) error) error {
	defer j.progress.clear()
	devices, err := j.device.openAll(j.note, slices.Concat(deviceOptions, []scoria.Option{scoria.WithStrategy(strategy), scoria.WithBudget(int64(j.device.budget))})...)
	if err == nil {
		j.group, err = scoria.NewGroup(devices...)
	}
	if err != nil {
		return errors.Join(err, j.closeAll(devices))
	}
	return j.outputs.endRun(errors.Join(j.traced(func() error { return work(devices[0]) }), j.closeAll(devices)))
}

// deviceOptions are set by tests, to lose a device.
var deviceOptions []scoria.Option

// closeAll takes the loss of one of several devices for no error: any work that it spoiled has said so itself.
func (j *job) closeAll(devices []*scoria.Device) error {
	var errs []error
	for _, device := range devices {
		if err := device.Close(); len(devices) > 1 && errors.Is(err, vk.ErrDeviceLost) {
			j.note("%s was lost during the run", device.Info().Name)
		} else {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// onOneDevice is onDevice under the strategy of the flag, which is not all.
func (j *job) onOneDevice(work func(*scoria.Device) error) error {
	return j.onDevice(j.device.strategy.Strategy, work)
}

// note says something once, however many strategies run.
func (j *job) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(j.noted, text) {
		j.noted = append(j.noted, text)
		j.progress.clear()
		tell(j.stderr, "note: %s", text)
	}
}

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/vk"
)

// kit is the unpacked folder that kit.sh builds, with what the user asks of it.
type kit struct {
	root        string
	harness     harness
	out, resume string
	minutes     float64
	list, again bool
}

func kitCommand() *cobra.Command {
	var k kit
	command := &cobra.Command{
		Use:   "kit [PART...]",
		Short: "Test, time and tune on this machine's GPU, and write one report",
		Long: "Test, time and tune on this machine's GPU, and write one report. Run it again to go on where it stopped.\n" +
			"A PART is a name from --list, or its beginning up to a slash, such as suite. SCORIA_DEVICE picks the device.",
		RunE: func(command *cobra.Command, names []string) error { return k.run(command.Context(), names) },
	}
	flags := command.Flags()
	flags.StringVar(&k.out, "out", "scoria-report", "the `FOLDER` for report.json, report.txt and comparison.svg")
	flags.StringVar(&k.resume, "resume", "", "an earlier report.json to go on from, if the folder has none")
	flags.Float64Var(&k.minutes, "minutes", 0, "do as much as fits in this time; 0 is no limit")
	flags.BoolVar(&k.list, "list", false, "list the parts and how far each is, and run nothing")
	flags.BoolVar(&k.again, "again", false, "forget what the parts have found, and run them anew")
	k.harness.addFlags(command)
	return command
}

func (k *kit) program(name string) string { return filepath.Join(k.root, "bin", name) }

func (k *kit) run(ctx context.Context, names []string) error {
	if !(k.minutes >= 0 && k.minutes <= 1e6) {
		return fmt.Errorf("--minutes is %v, and must be from 0 to a million", k.minutes)
	}
	s := schedule{limit: partLimit, grace: graceTime}
	if k.minutes > 0 {
		s.deadline = time.Now().Add(time.Duration(k.minutes * float64(time.Minute)))
	}
	if err := k.harness.prepare(); err != nil {
		return err
	}
	k.root = filepath.Dir(k.harness.folder)
	revision, err := os.ReadFile(filepath.Join(k.root, "revision"))
	if err != nil {
		return fmt.Errorf("this is no kit; build one with make gpu-kit: %w", err)
	}
	device, noDevice := k.device(ctx)
	r, err := k.earlierReport(&report{Version: reportVersion, Revision: strings.TrimSpace(string(revision)), Device: device})
	if err != nil {
		return errors.Join(noDevice, err)
	}
	all, err := k.parts(ctx, device)
	if err != nil {
		return err
	}
	r.plan(all)
	chosen, err := partsNamed(all, names)
	if err != nil {
		return err
	}
	if k.list {
		return r.writeParts(os.Stdout)
	}
	if noDevice != nil {
		chosen = all[:1] // the doctor says why
	}
	if k.again {
		for _, p := range chosen {
			*r.part(p.name) = record{Name: p.name, Status: pending}
		}
	}
	s.save = func() error { return r.save(k.out) }
	if err := s.run(ctx, r, chosen); err != nil {
		return err
	}
	fmt.Print(r.summary())
	say("the report is in %s", k.out)
	if slices.ContainsFunc(chosen, func(p part) bool { return r.part(p.name).hasFailed() }) {
		err = errors.New("some parts failed")
	}
	return cmp.Or(noDevice, ctx.Err(), err)
}

// earlierReport returns the report to go on with, which is the fresh one if nothing was measured before.
func (k *kit) earlierReport(fresh *report) (*report, error) {
	path := filepath.Join(k.out, reportFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if path = k.resume; path == "" {
			return fresh, nil
		}
	}
	switch r, err := readReport(path); {
	case err != nil:
		return nil, err
	case r.Device.Name == "":
		return fresh, nil
	case r.Revision != fresh.Revision || r.Device.Name != fresh.Device.Name:
		return nil, fmt.Errorf("%s is of revision %s on %q, and this is %s on %q; start a new report in another folder",
			path, r.Revision, r.Device.Name, fresh.Revision, fresh.Device.Name)
	default:
		r.Device = fresh.Device
		return r, nil
	}
}

// device asks in another process, so that no driver can crash or hang this one.
func (k *kit) device(ctx context.Context) (device vk.Info, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	output, err := execute(ctx, nil, "", k.program("compare"), "device")
	if err == nil {
		err = json.Unmarshal(output, &device)
	}
	return device, err
}

// onDevice is a command for the kit's own use, which prints the JSON of what it finds on the chosen device.
func onDevice[T any](use string, find func(context.Context, *scoria.Device, []string) (T, error)) *cobra.Command {
	return &cobra.Command{Use: use, Hidden: true, RunE: func(command *cobra.Command, args []string) error {
		device, err := scoria.Open()
		if err != nil {
			return err
		}
		found, err := find(command.Context(), device, args)
		if err := errors.Join(err, device.Close()); err != nil {
			return err
		}
		return json.NewEncoder(command.OutOrStdout()).Encode(found)
	}}
}

func describeDevice(_ context.Context, device *scoria.Device, _ []string) (vk.Info, error) {
	return device.Info(), nil
}

// partsNamed keeps the order of all. No names means all.
func partsNamed(all []part, names []string) ([]part, error) {
	covers := func(name string, p part) bool {
		return strings.HasPrefix(p.name+"/", strings.TrimSuffix(name, "/")+"/")
	}
	for _, name := range names {
		if !slices.ContainsFunc(all, func(p part) bool { return covers(name, p) }) {
			return nil, fmt.Errorf("no part is named %q; --list shows them", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(p part) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return covers(name, p) })
	}), nil
}

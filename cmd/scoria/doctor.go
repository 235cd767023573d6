package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver"
	"github.com/scoria-gpu/scoria/internal/timing/benchmark"
	"github.com/scoria-gpu/scoria/pipeline"
	work "github.com/scoria-gpu/scoria/workload"
)

type verdict string

const (
	passed verdict = "ok"
	warned verdict = "warn"
	failed verdict = "FAIL"
)

// finding is one line of the doctor's report. Every failure has a remedy.
type finding struct {
	Verdict verdict `json:"verdict"`
	Subject string  `json:"subject"`
	Detail  string  `json:"detail"`
	Remedy  string  `json:"remedy,omitempty"`
}

// examination prints each finding at once, so that the report survives a driver's crash.
type examination struct {
	Findings []finding `json:"findings"`
	// Readiness is left out if there is no loader.
	Readiness *work.Readiness `json:"readiness,omitempty"`
	// Kernels is left out if the driver gives no statistics.
	Kernels []compiledKernel `json:"kernels,omitempty"`

	out io.Writer
	err error
}

func (e *examination) add(findings ...finding) {
	for _, f := range findings {
		f.Detail = oneLine(f.Detail)
		text := fmt.Sprintf("%-4s  %-9s  %s\n", f.Verdict, f.Subject, f.Detail)
		if f.Remedy != "" {
			text += fmt.Sprintf("%-4s  %-9s  %s\n", "", "remedy", f.Remedy)
		}
		if e.Findings = append(e.Findings, f); e.err == nil {
			_, e.err = io.WriteString(e.out, text)
		}
	}
}

func doctorCommand() *cobra.Command {
	var device string
	var asJSON bool
	var own kernelFlags
	command := &cobra.Command{
		Use:   "doctor [NAME...]",
		Short: "Check the Vulkan installation, and test every kernel on the device",
		Long: "Check the Vulkan installation, and test every kernel on the device. A NAME limits the test to a case or a family of scoria bench.\n" +
			"With --kernel, only the cases that are named are tested.",
		RunE: func(command *cobra.Command, names []string) error {
			cases, err := benchmark.Select(names...)
			if err != nil {
				return err
			}
			shader, err := own.shader()
			if err != nil {
				return err
			}
			if shader != nil && len(names) == 0 {
				cases = nil
			}
			e := &examination{out: command.OutOrStdout()}
			if asJSON {
				e.out = io.Discard
			}
			if e.examine(command.Context(), device, cases, shader); asJSON {
				e.err = writeJSON(command.OutOrStdout(), e)
			}
			return errors.Join(command.Context().Err(), e.err, e.outcome())
		},
	}
	addDeviceFlag(command, &device)
	own.addTo(command)
	addJSONFlag(command, &asJSON)
	return command
}

func (e *examination) outcome() error {
	failures := slices.DeleteFunc(slices.Clone(e.Findings), func(f finding) bool { return f.Verdict != failed })
	if len(failures) == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d checks failed; each has its remedy in the report", len(failures), len(e.Findings))
}

func (e *examination) examine(ctx context.Context, device string, cases []benchmark.Case, own *pipeline.Shader) {
	e.add(describeSystem()...)
	version, loaderErr := driver.LoaderVersion()
	if loaderErr != nil {
		e.add(failure("loader", loaderErr))
	} else {
		e.add(finding{Verdict: passed, Subject: "loader", Detail: "Vulkan " + version})
	}
	host := thisHost()
	manifests := host.manifests()
	e.add(host.checkDrivers(manifests)...)
	if loaderErr != nil {
		return
	}
	readiness := work.Survey()
	e.Readiness = &readiness
	e.add(host.checkHardware(manifests, readiness.Devices)...)
	e.add(checkDevices(readiness)...)
	if readiness.Recommended != nil {
		e.selfTest(ctx, device, cases, own)
	}
}

// failure parts an error of package vk from the remedy with which it ends.
func failure(subject string, err error) finding {
	text := err.Error()
	for _, lead := range []string{": install ", ": run "} {
		if at := strings.LastIndex(text, lead); at >= 0 {
			return finding{failed, subject, text[:at], text[at+len(": "):]}
		}
	}
	return finding{failed, subject, text, "update the driver, and run with VK_LOADER_DEBUG=error,warn,driver to hear the loader's side"}
}

func describeSystem() []finding {
	all := []finding{{Verdict: passed, Subject: "system", Detail: thisBuild().String()}}
	for _, setting := range slices.Sorted(slices.Values(os.Environ())) {
		// Only what bears on Vulkan, since the report is meant to be published.
		if slices.ContainsFunc([]string{"VK_", "SCORIA_DEVICE=", "NVIDIA_DRIVER_CAPABILITIES=", "NVIDIA_VISIBLE_DEVICES=", "LD_LIBRARY_PATH="},
			func(prefix string) bool { return strings.HasPrefix(setting, prefix) }) {
			all = append(all, finding{Verdict: passed, Subject: "variable", Detail: setting})
		}
	}
	return all
}

func checkDevices(r work.Readiness) (all []finding) {
	for _, d := range r.Devices {
		f := finding{Verdict: passed, Subject: fmt.Sprint("device ", d.Index), Detail: fmt.Sprintf("%s, %s, %s, Vulkan %s", d.Name, d.Type, d.Driver, d.APIVersion)}
		if d.Unsuitable != "" {
			f.Verdict, f.Detail, f.Remedy = warned, f.Detail+": "+d.Unsuitable, "update its driver, or use another device"
		} else {
			f.Detail += fmt.Sprintf(", %s free, %s", units.Format(d.FreeBytes), describeSubgroups(d.Limits))
			if chip := describeChip(d.Info); chip != "" {
				f.Detail += ", " + chip
			}
			f.Detail = strings.Join(append([]string{f.Detail}, fastPaths(d.Features)...), ", ")
		}
		all = append(all, f)
	}
	if r.Missing != "" {
		f := failure("devices", errors.New(r.Missing))
		if r.Recommended != nil {
			f.Verdict = warned
		}
		all = append(all, f)
	}
	return all
}

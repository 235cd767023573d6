package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/timing/benchmark"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// selfTester runs the benchmark's cases at their tiny size, and notes the kernels that gave right answers.
type selfTester struct {
	*examination
	device *scoria.Device
	run    func(benchmark.Case, context.Context, *scoria.Device) error
	proven map[string]bool
	lost   bool
}

func (e *examination) selfTest(ctx context.Context, selector string, cases []benchmark.Case, own *pipeline.Shader) {
	device, err := scoria.Open(scoria.WithDevice(selector))
	if err != nil {
		e.add(finding{failed, "self-test", err.Error(), "name one of the devices above with --device, or unset SCORIA_DEVICE"})
		return
	}
	t := selfTester{examination: e, device: device, run: benchmark.Case.SelfTest, proven: map[string]bool{}}
	if len(cases) > 0 {
		t.all(ctx, cases)
	}
	if own != nil && !t.lost {
		e.examineKernel(device.Runtime(), *own)
	}
	if err := device.Close(); err != nil && !t.lost {
		e.add(failure("self-test", err))
	}
}

func (t *selfTester) all(ctx context.Context, cases []benchmark.Case) {
	// A device that fails this fails every case too, but they show what its compiler makes of the kernels.
	if err := t.device.Runtime().SelfTest(ctx); errors.Is(err, vk.ErrWrongResults) {
		t.add(finding{failed, "self-test", err.Error(), "trust no result from this device"})
	} else {
		t.add(finding{Verdict: passed, Subject: "self-test", Detail: "on " + t.device.Info().Name})
	}
	defer func() { t.add(summarizeKernels(t.Kernels)...) }()
	var right []benchmark.Case
	for _, c := range cases {
		if t.try(ctx, c, "") {
			right = append(right, c)
		}
	}
	if len(right) > 0 {
		t.add(finding{Verdict: passed, Subject: "cases", Detail: fmt.Sprintf("%d of %d give the right answer", len(right), len(cases))})
	}
	for _, family := range kernel.Families() {
		// A case that is wrong already could not tell one kernel from another.
		typical := slices.DeleteFunc(slices.Clone(right), func(c benchmark.Case) bool { return len(c.Kernels([]string{family.Name})) == 0 })
		if len(typical) > 0 {
			t.family(ctx, family, typical)
		}
	}
}

func (t *selfTester) family(ctx context.Context, family catalog.Listing, cases []benchmark.Case) {
	var right, unseen []string
	for kernel := range family.ForceEach(t.device) {
		wrong := !t.reach(ctx, kernel, cases)
		if t.proven[kernel] {
			right = append(right, kernel)
		} else if !wrong {
			unseen = append(unseen, kernel)
		}
	}
	if len(right) > 0 {
		t.add(finding{Verdict: passed, Subject: "kernels", Detail: strings.Join(right, ", ")})
	}
	if len(unseen) > 0 {
		t.add(finding{Verdict: warned, Subject: "kernels", Detail: "no case was seen to run " + strings.Join(unseen, ", ")})
	}
}

// reach runs cases until one has taken the forced kernel, and reports false if one was wrong.
// Small chunks reach the kernels that only join the parts of a step that was split.
func (t *selfTester) reach(ctx context.Context, kernel string, cases []benchmark.Case) bool {
	for _, strategy := range []memory.Strategy{memory.Adaptive, memory.Streaming(16 * units.KiB)} {
		for i := 0; i < len(cases) && !t.proven[kernel]; i++ {
			if t.device.Memory().SetStrategy(ctx, strategy) == nil && !t.try(ctx, cases[i], kernel) {
				return false
			}
		}
	}
	return true
}

// try reports whether a case gave the right answer. Only a profile shows which kernels gave it.
func (t *selfTester) try(ctx context.Context, c benchmark.Case, forced string) bool {
	if t.lost || ctx.Err() != nil {
		return false
	}
	profiler, noProfile := t.device.Runtime().StartProfiler()
	err, profile := t.run(c, ctx, t.device), new(pipeline.Profile)
	if noProfile == nil {
		var stopErr error
		profile, stopErr = profiler.Stop(ctx)
		err = errors.Join(err, stopErr)
	}
	if profile != nil {
		t.noteKernels(profile, forced != "")
	}
	if err == nil {
		for _, k := range profile.Kernels {
			t.proven[k.Name] = true
		}
		return true
	}
	if forced != "" {
		err = fmt.Errorf("with the kernel %s: %w", forced, err)
	}
	remedy := "update the driver; if this stays, put this report in a bug report, and do not trust this operation on this device"
	if t.lost = errors.Is(err, vk.ErrDeviceLost); t.lost {
		remedy = "the driver reset the GPU, which ends the test: " + remedy
	}
	if ctx.Err() == nil {
		t.add(finding{failed, "self-test", err.Error(), remedy})
	}
	return false
}

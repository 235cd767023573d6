package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// origin is why the doctor compiled a kernel.
type origin string

const (
	chosen origin = "chosen" // a case took it of its own accord
	forced origin = "forced" // only so that it was tested
	given  origin = "given"  // by --kernel
)

// compiledKernel is what the driver's compiler says of one specialization of a kernel.
type compiledKernel struct {
	Name   string `json:"name"`
	Origin origin `json:"origin"`
	vk.Statistics

	kernel *pipeline.Kernel
}

// noteKernels adds the statistics of those that ran, once each. A driver that fails to give them leaves the answers as good.
func (e *examination) noteKernels(profile *pipeline.Profile, wasForced bool) {
	why := chosen
	if wasForced {
		why = forced
	}
	for _, span := range profile.Spans {
		if span.Kernel == nil || slices.ContainsFunc(e.Kernels, func(k compiledKernel) bool { return k.kernel == span.Kernel }) {
			continue
		}
		if s, err := span.Kernel.Statistics(); err == nil {
			e.Kernels = append(e.Kernels, compiledKernel{span.Name, why, s, span.Kernel})
		}
	}
}

// summarizeKernels warns only of spills in kernels that real work would take.
func summarizeKernels(kernels []compiledKernel) []finding {
	if len(kernels) == 0 {
		return nil
	}
	var registers, shared int
	spilling := map[origin][]string{}
	for _, k := range kernels {
		registers, shared = max(registers, k.Registers), max(shared, k.SharedBytes)
		if k.Spills > 0 {
			spilling[k.Origin] = append(spilling[k.Origin], fmt.Sprintf("%s (%d)", k.Name, k.Spills))
		}
	}
	all := []finding{{Verdict: passed, Subject: "compiler", Detail: fmt.Sprintf("of %d kernels, %d spill; the most that one uses is %d registers and %s shared",
		len(kernels), len(spilling[chosen])+len(spilling[forced]), registers, units.Format(int64(shared)))}}
	if names := spilling[forced]; len(names) > 0 {
		all = append(all, finding{Verdict: passed, Subject: "compiler", Detail: "these spill, and no case chose them: " + strings.Join(names, ", ")})
	}
	if names := spilling[chosen]; len(names) > 0 {
		all = append(all, finding{warned, "compiler", "these spill, which costs only speed: " + strings.Join(names, ", "),
			"run scoria tune, and put this report in a bug report"})
	}
	return all
}

// kernelFlags name a module of the user's own.
type kernelFlags struct {
	path, entry  string
	constants    []string
	subgroupSize int
}

func (f *kernelFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.path, "kernel", "", "compile this SPIR-V `FILE`, and show the driver's statistics of it")
	flags.StringVar(&f.entry, "entry", "", "the `NAME` of its entry point, if it has several")
	flags.StringSliceVar(&f.constants, "constant", nil, "a specialization constant of it, as `ID=VALUE`; may be repeated")
	flags.IntVar(&f.subgroupSize, "subgroup-size", 0, "the `SIZE` of its subgroups (default: the driver's choice)")
}

// shader returns nil if none is named.
func (f *kernelFlags) shader() (_ *pipeline.Shader, err error) {
	if f.path == "" {
		if f.entry != "" || len(f.constants) > 0 || f.subgroupSize != 0 {
			return nil, errors.New("--entry, --constant and --subgroup-size need --kernel")
		}
		return nil, nil
	}
	s := &pipeline.Shader{Name: f.path, Entry: f.entry, SubgroupSize: f.subgroupSize, Constants: map[uint32]uint32{}}
	for _, text := range f.constants {
		idText, valueText, _ := strings.Cut(text, "=")
		id, err := strconv.ParseUint(idText, 10, 32)
		value, isNumber := constantBits(valueText)
		if err != nil || !isNumber {
			return nil, fmt.Errorf("--constant %s is not ID=VALUE, with a 32-bit integer or a number with a point for the value", text)
		}
		s.Constants[uint32(id)] = value
	}
	s.SPIRV, err = readModule(f.path)
	return s, err
}

func constantBits(text string) (bits uint32, ok bool) {
	if strings.Contains(text, ".") {
		value, err := strconv.ParseFloat(text, 32)
		return math.Float32bits(float32(value)), err == nil
	}
	value, err := strconv.ParseInt(text, 10, 64)
	return uint32(value), err == nil && value >= math.MinInt32 && value <= math.MaxUint32
}

// readModule stops well past the largest that Load takes, so that a wrong name cannot fill the memory.
func readModule(path string) (code []byte, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	code, err = io.ReadAll(io.LimitReader(file, 64*units.MiB))
	return code, errors.Join(err, file.Close())
}

func (e *examination) examineKernel(rt *pipeline.Runtime, shader pipeline.Shader) {
	var s vk.Statistics
	kernel, err := rt.Load(shader)
	if err == nil {
		s, err = kernel.Statistics()
	}
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		e.add(finding{Verdict: warned, Subject: "kernel", Detail: shader.Name + " suits the device, but its driver gives no statistics"})
		return
	case err != nil:
		e.add(finding{failed, "kernel", err.Error(), "correct the module or its constants; spirv-val finds other faults"})
		return
	}
	e.Kernels = append(e.Kernels, compiledKernel{shader.Name, given, s, kernel})
	summary := finding{Verdict: passed, Subject: "kernel", Detail: fmt.Sprintf("%s: %d spills, %d registers, %s shared, %d instructions, subgroups of %d",
		shader.Name, s.Spills, s.Registers, units.Format(int64(s.SharedBytes)), s.Instructions, s.SubgroupSize)}
	if s.Spills > 0 {
		summary.Verdict, summary.Remedy = warned, "keep fewer values live in an invocation, and index its arrays only by constants"
	}
	e.add(summary)
	for _, name := range slices.Sorted(maps.Keys(s.Figures)) {
		e.add(finding{Verdict: passed, Subject: "figure", Detail: name + ": " + strconv.FormatFloat(s.Figures[name], 'f', -1, 64)})
	}
}

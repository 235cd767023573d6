package gpu

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/internal/kernel/golang/abi"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Fault is the error of a run in which a kernel did what makes Go panic. What the run writes is then partly done.
type Fault struct {
	Kernel string
	// File is the name alone, without its folder.
	File   string
	Line   int
	Reason string
}

func (f *Fault) Error() string {
	return fmt.Sprintf("gpu: kernel %s: %s:%d: %s", f.Kernel, f.File, f.Line, f.Reason)
}

// Kernel is what the wrappers from scoria gen are made of. Use theirs: its own methods check no types.
type Kernel struct {
	spirv []byte
	abi   abi.Kernel
	parse func() error
}

// Generated is for those wrappers. It reads the description when the kernel is first used.
func Generated(description string, spirv []byte) *Kernel {
	k := &Kernel{spirv: spirv}
	k.parse = sync.OnceValue(func() error {
		err := json.Unmarshal([]byte(description), &k.abi)
		if axes := len(k.abi.Workgroup); k.abi.Version > abi.Version {
			return k.wrap(fmt.Errorf("it was generated in the form %d, and this Scoria reads up to %d: run go generate", k.abi.Version, abi.Version))
		} else if err != nil || k.abi.Version < 1 || axes < 1 || axes > 3 {
			return errors.New("gpu: a generated file is damaged: run go generate")
		}
		return nil
	})
	return k
}

func (k *Kernel) wrap(err error) error { return fmt.Errorf("gpu: kernel %s: %w", k.abi.Name, err) }

// size is that of a workgroup.
func (k *Kernel) size() [3]int {
	size := [3]int{1, 1, 1}
	copy(size[:], k.abi.Workgroup)
	return size
}

// check is for any use of the kernel.
func (k *Kernel) check(grid pipeline.Grid) (record.Grid, error) {
	g := record.SealedGrid(grid).Open()
	if k == nil || k.parse == nil {
		return g, errors.New("gpu: the kernel did not come from scoria gen")
	} else if err := k.parse(); err != nil {
		return g, err
	}
	size, invocations := k.size(), 1.0
	for axis, n := range g.Counts {
		if g.IsItems && n > 0 {
			n = units.DivideUp(n, size[axis])
		}
		if invocations *= float64(n) * float64(size[axis]); n < 0 || n > math.MaxInt32/size[axis] || invocations > 1<<62 {
			return g, k.wrap(fmt.Errorf("a grid cannot have the size %v: an int has 32 bits on the device", g.Counts))
		}
	}
	switch {
	case g.IsLine && len(k.abi.Workgroup) > 1:
		return g, k.wrap(fmt.Errorf("its workgroup is %v, and Items covers only x: use Items2D or Items3D", k.abi.Workgroup))
	case k.abi.Rows != nil && !g.IsItems:
		return g, k.wrap(errors.New("it counts its rows by the grid, which must come from Items, Items2D or Items3D"))
	}
	return g, nil
}

// Run runs the kernel once, and waits for it.
func (k *Kernel) Run(ctx context.Context, dev *scoria.Device, grid pipeline.Grid, arguments ...any) error {
	return dev.Do(ctx, func(r *pipeline.Recorder) { k.Dispatch(r, grid, arguments...) })
}

// Dispatch records the kernel as a step of a program.
func (k *Kernel) Dispatch(r *pipeline.Recorder, grid pipeline.Grid, arguments ...any) {
	g, err := k.check(grid)
	if r.Fail(err) {
		return
	}
	d := &dispatch{Kernel: k, grid: g, words: make([]uint32, k.abi.Words)}
	if err := d.take(arguments); err != nil {
		r.Fail(k.wrap(err))
	} else if !r.Fail(d.load(r)) && (g.IsIndirect || min(g.Counts[0], g.Counts[1], g.Counts[2]) > 0) {
		d.record(r)
	}
}

// reporter implements record.Reporter.
type reporter struct{ *Kernel }

func (k reporter) Explain(report run.Report) error {
	number := int(report[0] & (1<<record.ReportShift - 1))
	if number < 1 || number > len(k.abi.Faults) {
		return k.wrap(fmt.Errorf("it reports the fault %d, which it does not have: run go generate", number))
	}
	f, first, second := k.abi.Faults[number-1], int64(report[1])|int64(report[2])<<32, int32(report[3])
	return &Fault{k.abi.Name, f.File, f.Line, strings.NewReplacer("{1}", strconv.FormatInt(first, 10), "{2}", strconv.Itoa(int(second))).Replace(f.Reason)}
}

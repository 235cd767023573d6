// Package benchmark has the cases of scoria bench, scoria tune and the self-test.
// Each makes its own operands, and checks the result that it times against the host's.
package benchmark

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/timing/stopwatch"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/vk"
	"github.com/scoria-gpu/scoria/workload"
)

// Case is an operation at one precision, in three sizes.
type Case struct {
	Name, Family string
	operation    operation
	dtype        ops.DType
	rounding     rounding
	sizes        sizes
}

// sizes give the lengths of an operation's axes at each scale.
type sizes [tiny + 1][]int

type scale int

const (
	full  scale = iota // for a GPU
	small              // for a software driver, or a small budget
	tiny               // for the self-test
)

// rounding is what a case lets the library round its f32 operands to.
type rounding string

const (
	exact  rounding = ""
	toF16  rounding = "f16"
	toInt8 rounding = "int8"
)

// operation turns a case's lengths, in the order of its axes, into a task. That allocates nothing large.
type operation struct {
	name, axes string
	// kernels are the families that it is typical work for.
	kernels []string
	task    func(c Case, lengths []int) task
}

// Select returns the cases that have one of the names, or are in such a family. No names means all.
func Select(names ...string) ([]Case, error) {
	var known []string
	for _, c := range cases {
		if !slices.Contains(known, c.Family) {
			known = append(known, c.Family)
		}
	}
	families := len(known)
	var chosen []Case
	for _, c := range cases {
		if known = append(known, c.Name); len(names) == 0 || slices.Contains(names, c.Name) || slices.Contains(names, c.Family) {
			chosen = append(chosen, c)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("no benchmark is named %q. The families are %s. The cases are %s",
				name, strings.Join(known[:families], ", "), strings.Join(known[families:], ", "))
		}
	}
	return chosen, nil
}

func (c Case) task(s scale) task { return c.operation.task(c, c.sizes[s]) }

// scaleFor is the largest that suits a device and leaves room in its budget.
func (c Case) scaleFor(device *scoria.Device) scale {
	stats, s := device.Memory().Stats(), full
	if device.Info().Type == vk.Software {
		s = small
	}
	for s < tiny && c.task(s).footprint() > (stats.Budget-stats.LiveBytes)/4*3 {
		s++
	}
	return s
}

// Problem describes the case at the size that it has on a GPU.
func (c Case) Problem() Problem { return c.problem(full) }

// Run times the case at the size that suits the device. A wrong answer is an error, and the result then has only its problem.
func (c Case) Run(ctx context.Context, device *scoria.Device, ceilings workload.Ceilings) (Result, error) {
	s := c.scaleFor(device)
	t, result := c.task(s), Result{Problem: c.problem(s)}
	samples, err := t.run(ctx, device, stopwatch.For(device.Info()))
	if err != nil {
		return result, fmt.Errorf("%s: %w", c.Name, err)
	}
	result.judge(t, samples.Median(), ceilings)
	return result, nil
}

// SelfTest runs the case once at a tiny size, and checks its answer.
func (c Case) SelfTest(ctx context.Context, device *scoria.Device) error {
	if _, err := c.task(tiny).run(ctx, device, stopwatch.Watch{}); err != nil {
		return fmt.Errorf("%s: %w", c.Name, err)
	}
	return nil
}

// Kernels returns those of some families that the case is typical work for.
func (c Case) Kernels(among []string) []string {
	return slices.DeleteFunc(slices.Clone(c.operation.kernels), func(f string) bool { return !slices.Contains(among, f) })
}

package main

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/vk"
)

// deviceChoice is the flags that choose a device.
type deviceChoice struct {
	selector   string
	noSoftware bool
}

func (f *deviceChoice) addTo(command *cobra.Command) {
	addDeviceFlag(command, &f.selector)
	command.Flags().BoolVar(&f.noSoftware, "no-software", false, "fail rather than run on a software driver")
}

func addDeviceFlag(command *cobra.Command, selector *string) {
	command.Flags().StringVar(selector, "device", "", "the `DEVICE`, by index, name or UUID (default: $SCORIA_DEVICE, then the best)")
}

// open notes a device that runs on the CPU. No command that computes opens one in another way.
func (f deviceChoice) open(note func(format string, args ...any), options ...scoria.Option) (*scoria.Device, error) {
	if f.noSoftware {
		options = append(options, scoria.WithoutSoftware())
	}
	device, err := scoria.Open(append(options, scoria.WithDevice(f.selector))...)
	if err == nil && device.Info().Type == vk.Software {
		note("%s is a software driver, and runs on the CPU", device.Info().Name)
	}
	return device, err
}

// deviceFlags are those of every command that computes.
type deviceFlags struct {
	deviceChoice
	several  deviceList // only for a command that shares its work
	strategy strategyFlag
	budget   sizeFlag
}

func (f *deviceFlags) addTo(command *cobra.Command) {
	f.deviceChoice.addTo(command)
	strategies := "the memory `STRATEGY`: adaptive, conservative, aggressive, unified, streaming:SIZE or pool:SIZE"
	if !f.strategy.onlyOne {
		strategies += "; all compares them"
	}
	command.Flags().Var(&f.strategy, "strategy", strategies)
	addBudgetFlag(command, &f.budget)
}

func addBudgetFlag(command *cobra.Command, budget *sizeFlag) {
	command.Flags().Var(budget, "budget", "most device memory to use, such as 512MiB (default: what the driver allows)")
}

// allStrategies sizes the chunk and the pool for work that takes about the given bytes when all of it is resident.
func (f *deviceFlags) allStrategies(dataBytes, workBytes int64) []memory.Strategy {
	chunk, pool := int64(64*units.MiB), units.RoundUp(workBytes, units.MiB)
	budget := int64(f.budget)
	if budget > 0 {
		pool = min(pool, budget)
	}
	for chunk > 16*units.KiB && (chunk > dataBytes/8 || budget > 0 && chunk > budget/8) {
		chunk /= 2
	}
	return []memory.Strategy{memory.Conservative, memory.Aggressive, memory.Adaptive, memory.Streaming(chunk), memory.Unified, memory.Pool(pool)}
}

// strategyFlag is a strategy, or all of them.
type strategyFlag struct {
	memory.Strategy
	all bool
	// onlyOne is for a command that cannot compare them.
	onlyOne bool
}

func (f *strategyFlag) Set(text string) error {
	if f.all = strings.EqualFold(strings.TrimSpace(text), "all"); !f.all {
		return f.Strategy.Set(text)
	}
	if f.onlyOne {
		return errors.New("this command takes one strategy, not all")
	}
	return nil
}

type sizeFlag int64

func (f *sizeFlag) Set(text string) error {
	bytes, err := units.Parse(text)
	if err == nil && bytes == 0 {
		err = errors.New("it must be above zero")
	}
	*f = sizeFlag(bytes)
	return err
}

func (f *sizeFlag) String() string { return fmt.Sprint(int64(*f)) }

func (*sizeFlag) Type() string { return "SIZE" }

func addJSONFlag(command *cobra.Command, asJSON *bool) {
	command.Flags().BoolVar(asJSON, "json", false, "print JSON")
}

func takesFiles(n int, what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) != n {
			return fmt.Errorf("%s takes %s, and was given %d", command.Name(), what, len(args))
		}
		return nil
	}
}

var takesNothing = takesFiles(0, "no arguments but its flags")

// decimal is an integer flag that has no other base. pflag would read 010 as 8.
type decimal struct{ pflag.Value }

func readAsDecimal(f *pflag.Flag) {
	if slices.Contains([]string{"int", "int64", "uint64"}, f.Value.Type()) {
		f.Value = decimal{f.Value}
	}
}

func (d decimal) Set(text string) error {
	n, ok := new(big.Int).SetString(text, 10)
	if !ok {
		return errors.New("it is not a whole number")
	}
	return d.Value.Set(n.String())
}

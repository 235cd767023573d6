package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria/internal/matrixfile"
	"github.com/scoria-gpu/scoria/internal/units"
	"github.com/scoria-gpu/scoria/memory"
)

// deviceFlags are those of every command that computes.
type deviceFlags struct {
	device     string
	noSoftware bool
	strategy   strategyFlag
	budget     sizeFlag
}

func (f *deviceFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.device, "device", "", "index, name or UUID of the device (default: $SCORIA_DEVICE, then the best)")
	flags.BoolVar(&f.noSoftware, "no-software", false, "fail rather than run on a software driver")
	flags.Var(&f.strategy, "strategy", "adaptive, conservative, aggressive, unified, streaming:SIZE, pool:SIZE, or all to compare them")
	flags.Var(&f.budget, "budget", "most device memory to use, such as 512MiB (default: what the driver allows)")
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
}

func (f *strategyFlag) Set(text string) error {
	if f.all = strings.EqualFold(strings.TrimSpace(text), "all"); f.all {
		return nil
	}
	return f.Strategy.Set(text)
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

func (*sizeFlag) Type() string { return "size" }

func addInputFlags(command *cobra.Command, o *matrixfile.Options) {
	flags := command.Flags()
	flags.StringVar(&o.Tensor, "tensor", "", "the tensor to read from a safetensors file")
	flags.Var(&o.Header, "header", "whether a text file has a header row")
	flags.Var(&o.Decimal, "decimal", "the decimal mark of a text file")
	flags.StringSliceVar(&o.Ignore, "ignore", nil, "columns of a text file to leave out, by name or by number from 1")
}

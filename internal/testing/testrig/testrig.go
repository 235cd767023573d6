// Package testrig is a validated device with the helpers that the tests of the core packages share.
package testrig

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/engine"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// Chunk is the chunk size of Streaming in Spilling and Strategies.
const Chunk = 16 * units.KiB

// Spilling lists the strategies that finish whenever the largest step fits.
func Spilling() []memory.Strategy {
	return []memory.Strategy{memory.Adaptive, memory.Conservative, memory.Streaming(Chunk)}
}

// Resident lists the strategies that fail when the work does not fit.
func Resident(poolSize int64) []memory.Strategy {
	return []memory.Strategy{memory.Aggressive, memory.Unified, memory.Pool(poolSize)}
}

// Strategies lists all six.
func Strategies(poolSize int64) []memory.Strategy { return append(Spilling(), Resident(poolSize)...) }

// Rig is a device whose helpers fail the test on any error.
type Rig struct {
	*scoria.Device
	// Layer is nil on the native layout.
	Layer *simulate.Layer
	t     testing.TB
}

// Open is scoriatest.Open, and also checks in the end that the peak kept to the budget that the device began with.
func Open(t testing.TB, options ...scoria.Option) *Rig {
	t.Helper()
	r := &Rig{t: t}
	var budget int64
	r.Device = scoriatest.Open(t, append(options[:len(options):len(options)], func(s *engine.Config) {
		r.Layer, _ = s.Driver.Layer.(*simulate.Layer)
		budget = s.Memory.Budget
	})...)
	t.Cleanup(func() {
		if peak := r.Stats().PeakDeviceBytes; budget > 0 && peak > budget {
			t.Errorf("the peak of %d bytes is above the budget of %d", peak, budget)
		}
	})
	return r
}

// Around gives the helpers to a device that the test has opened itself.
func Around(t testing.TB, device *scoria.Device) *Rig { return &Rig{Device: device, t: t} }

// Simulate is scoriatest.Simulate for a layout of the test's own.
func Simulate(t testing.TB, layout simulate.Layout) scoria.Option {
	return func(s *engine.Config) {
		simulate.New(layout, func(misuse string) { t.Error(misuse) }).Install(&s.Driver)
	}
}

// Layouts are this driver's share of those that differ most. The model test takes all layouts.
func Layouts() []scoriatest.Layout {
	return share.Deal(scoriatest.NVIDIA, scoriatest.Minimal, scoriatest.Native)
}

// IsCard is true on the simulated discrete card, whose heap 0 holds only what counts against the budget.
func (r *Rig) IsCard() bool { return r.Layer != nil && r.Info().Features.TransferQueue }

// Each runs a test for each of the strategies on each of Layouts.
func Each(t *testing.T, strategies []memory.Strategy, budget int64, test func(*testing.T, *Rig)) {
	for _, layout := range Layouts() {
		for _, strategy := range strategies {
			t.Run(fmt.Sprint(layout, "/", strategy), func(t *testing.T) {
				test(t, Open(t, scoriatest.Simulate(t, layout), scoria.WithStrategy(strategy), scoria.WithBudget(budget)))
			})
		}
	}
}

// Stats returns the device's figures.
func (r *Rig) Stats() memory.Stats { return r.Memory().Stats() }

// Words returns bytes/4 words that differ from each other and from those of other seeds.
func Words(bytes int64, seed int) []uint32 {
	words := make([]uint32, bytes/4)
	for i := range words {
		words[i] = uint32(i+1)*2654435761 + uint32(seed)*40503
	}
	return words
}

// New returns a buffer that is closed when the test ends.
func (r *Rig) New(bytes int64, options memory.BufferOptions) *memory.Buffer {
	r.t.Helper()
	b, err := r.Memory().NewBuffer(bytes, options)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { require.NoError(r.t, b.Close()) })
	return b
}

// From is New with contents.
func (r *Rig) From(words []uint32, usage memory.Usage) *memory.Buffer {
	r.t.Helper()
	b := r.New(4*int64(len(words)), memory.BufferOptions{Usage: usage})
	require.NoError(r.t, b.Write(r.t.Context(), 0, units.Cast[byte](words)))
	return b
}

// Holds checks the contents of a view.
func (r *Rig) Holds(v memory.View, want []uint32) {
	r.t.Helper()
	view := v.Range()
	got := make([]uint32, view.Size/4)
	for i := range got {
		got[i] = 0xbad // so that a read that does nothing cannot pass for zeroes
	}
	require.NoError(r.t, view.Buffer.Read(r.t.Context(), view.Offset, units.Cast[byte](got)))
	require.Len(r.t, want, len(got))
	for i := range got {
		if got[i] != want[i] {
			r.t.Fatalf("word %d of %v is %#x, not %#x", i, view.Buffer, got[i], want[i])
		}
	}
}

// Mix records the kernel of that name.
func Mix(r *pipeline.Recorder, params testkernels.MixParams, src, dst memory.View) {
	kernel := r.Load(pipeline.Shader{Name: "mix", SPIRV: testkernels.Mix})
	r.Dispatch(kernel, pipeline.Items(int(dst.Range().Size/4)), params, src, dst)
}

// SplitMix is Mix for views of one size, in steps of any number of words.
func SplitMix(r *pipeline.Recorder, params testkernels.MixParams, src, dst memory.View) {
	r.SplitRows(int(dst.Range().Size/4), []int64{4, 4}, func(r *pipeline.Recorder, first, count int) {
		part := func(v memory.View) memory.Range { return v.Range().Section(4*int64(first), 4*int64(count)) }
		Mix(r, params, part(src), part(dst))
	})
}

// Mix runs the kernel of that name once.
func (r *Rig) Mix(params testkernels.MixParams, src, dst memory.View) error {
	return r.Do(r.t.Context(), func(rec *pipeline.Recorder) { Mix(rec, params, src, dst) })
}

// Program returns a recording that is closed when the test ends.
func (r *Rig) Program(body func(*pipeline.Recorder)) *pipeline.Program {
	r.t.Helper()
	p, err := r.Record(body)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { require.NoError(r.t, p.Close()) })
	return p
}

// Started keeps only the error of starting a run.
func Started(_ pipeline.Pending, err error) error { return err }

package tests

import (
	"fmt"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/engine"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/soak"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
	"github.com/scoria-gpu/scoria/vk"
)

// cardHeap is that of the card itself in every simulated layout.
const cardHeap = 0

// fromTheStart has the simulated device lie already while it is opened.
func fromTheStart(lie func(*simulate.Layer)) scoria.Option {
	return func(s *engine.Config) { lie(s.Driver.Layer.(*simulate.Layer)) }
}

func underStrategies(t *testing.T, strategies []memory.Strategy, options func(*testing.T) []scoria.Option, test func(*testing.T, *testrig.Rig)) {
	for _, strategy := range strategies {
		t.Run(strategy.String(), func(t *testing.T) {
			test(t, testrig.Open(t, append(options(t), scoria.WithStrategy(strategy))...))
		})
	}
}

// mixBuffers changes many buffers in one program, and checks them all.
func mixBuffers(t *testing.T, r *testrig.Rig, count int, bytes int64) {
	params, buffers := testkernels.MixParams{Keep: 3, Scale: 2, Add: 1}, make([]*memory.Buffer, count)
	for i := range buffers {
		buffers[i] = r.From(testrig.Words(bytes, i), memory.State)
	}
	require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) {
		for _, b := range buffers {
			testrig.Mix(rec, params, b, b)
		}
	}))
	for i, b := range buffers {
		want := testrig.Words(bytes, i)
		params.Apply(want, want)
		r.Holds(b, want)
	}
}

func TestABudgetAboveTheHeapIsNotBelieved(t *testing.T) {
	const heap = 256 * units.KiB
	layout := simulate.NVIDIA()
	layout.Heaps[cardHeap].Bytes = heap
	underStrategies(t, testrig.Spilling(), func(t *testing.T) []scoria.Option {
		return []scoria.Option{testrig.Simulate(t, layout), fromTheStart(func(l *simulate.Layer) { l.SetBudget(cardHeap, 1<<60) })}
	}, func(t *testing.T, r *testrig.Rig) {
		assert.EqualValues(t, heap, r.Stats().Budget)
		mixBuffers(t, r, 24, heap/8)
	})
}

func TestUsageAboveTheBudgetLeavesRoomToWork(t *testing.T) {
	const budget = 4 * units.MiB
	overstate := func(l *simulate.Layer) {
		l.SetBudget(cardHeap, budget)
		l.OverstateUsage(cardHeap, 3*budget)
	}
	underStrategies(t, testrig.Strategies(budget/16), func(t *testing.T) []scoria.Option {
		return []scoria.Option{scoriatest.Simulate(t, scoriatest.NVIDIA), fromTheStart(overstate)}
	}, func(t *testing.T, r *testrig.Rig) {
		count := 4
		if slices.Contains(testrig.Spilling(), r.Memory().Strategy()) {
			count = 24
		}
		mixBuffers(t, r, count, 32*units.KiB)
		assert.LessOrEqual(t, r.Layer.Counts().PeakHeapBytes[cardHeap], int64(budget/16))
	})
}

// The simulation fails the test if it is asked for one allocation too many.
func TestFarMoreBuffersThanAllocations(t *testing.T) {
	share.To(t, share.Lavapipe)
	const allowed, size = 4096, 256
	count := soak.Pick(2*allowed, 10*allowed)
	want := testrig.Words(int64(count)*size, 1)
	underStrategies(t, testrig.Strategies(int64(3*count*size)), func(t *testing.T) []scoria.Option {
		t.Setenv("SCORIA_TEST_VALIDATION", "off") // it would be most of the time
		return []scoria.Option{scoriatest.Simulate(t, scoriatest.AMD)}
	}, func(t *testing.T, r *testrig.Rig) {
		require.EqualValues(t, allowed, r.Info().Limits.Allocations)
		all, buffers := r.New(int64(count)*size, memory.BufferOptions{}), make([]*memory.Buffer, count)
		for i := range buffers {
			buffers[i] = r.From(want[i*size/4:][:size/4], memory.State)
		}
		require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) {
			for i, b := range buffers {
				rec.Copy(all.Range().Section(int64(i)*size, size), b)
			}
		}))
		r.Holds(all, want)
		assert.Less(t, r.Layer.Counts().LiveAllocations, allowed/16)
	})
}

func TestActivationsFarAboveTheLargestAllocation(t *testing.T) {
	share.To(t, share.SwiftShader)
	const largest, parts, partBytes, kept = 16 * units.MiB, 25, 4 * units.MiB, 4 * units.KiB
	layout := simulate.NVIDIA()
	layout.Limits.AllocationBytes = largest
	input := testrig.Words(partBytes, 1)
	// Every part is a copy of the input, marked at both ends, and all are alive at once.
	run := func(t *testing.T, r *testrig.Rig, part func(i int64) memory.Range) {
		in, out := r.From(input, memory.State), r.New(2*parts*kept, memory.BufferOptions{})
		ends := []int64{0, partBytes - kept}
		require.NoError(t, r.Do(t.Context(), func(rec *pipeline.Recorder) {
			var marked []memory.Range
			for i := range int64(parts) {
				whole := part(i)
				rec.Copy(whole, in)
				for _, at := range ends {
					end := whole.Section(at, kept)
					testrig.Mix(rec, testkernels.MixParams{Keep: 1, Add: uint32(i)}, end, end)
					marked = append(marked, end)
				}
			}
			for i, end := range marked {
				testrig.Mix(rec, testkernels.MixParams{Scale: 1}, end, out.Range().Section(int64(i)*kept, kept))
			}
		}))
		var want []uint32
		for i := range uint32(parts) {
			for _, at := range ends {
				for _, word := range input[at/4:][:kept/4] {
					want = append(want, word+i)
				}
			}
		}
		r.Holds(out, want)
	}
	strategies := soak.Pick([]memory.Strategy{memory.Adaptive, memory.Aggressive}, testrig.Strategies(160*units.MiB))
	options := func(t *testing.T) []scoria.Option { return []scoria.Option{testrig.Simulate(t, layout)} }
	t.Run("many", func(t *testing.T) {
		underStrategies(t, strategies, options, func(t *testing.T, r *testrig.Rig) {
			run(t, r, func(i int64) memory.Range {
				return memory.Placeholder(partBytes, memory.Activations, fmt.Sprint("part ", i)).Range()
			})
		})
	})
	t.Run("one", func(t *testing.T) {
		underStrategies(t, strategies, options, func(t *testing.T, r *testrig.Rig) {
			all := memory.Placeholder(parts*partBytes, memory.Activations, "all").Range()
			run(t, r, func(i int64) memory.Range { return all.Section(i*partBytes, partBytes) })
		})
	})
}

func TestAnImportThatIsOfferedAndThenRefusedIsCopied(t *testing.T) {
	const page = 64 * units.KiB
	layout := simulate.NVIDIA()
	layout.Import.Refused = true
	r := testrig.Open(t, testrig.Simulate(t, layout))
	if r.Info().Limits.ImportAlignment == 0 {
		t.Skip("the real driver offers no import")
	}
	room := make([]byte, 2*page)
	words := units.Cast[uint32](room[-uintptr(unsafe.Pointer(&room[0]))%page:][:page])
	want, params := testrig.Words(page, 1), testkernels.MixParams{Keep: 5, Add: 1}
	copy(words, want)
	var asked bool
	r.Layer.FailCalls(func(call string) vulkan.Result {
		asked = asked || call == "vkGetMemoryHostPointerPropertiesEXT"
		return vulkan.Success
	})
	pinned, err := r.Memory().Import(units.Cast[byte](words))
	r.Layer.FailCalls(nil)
	require.NoError(t, err)
	assert.True(t, asked)
	assert.False(t, pinned.Imported())
	require.NoError(t, r.Mix(params, pinned, pinned))
	require.NoError(t, pinned.Close())
	params.Apply(want, want)
	assert.Equal(t, want, words)
}

func TestAnUploadEightTimesThePinnedLimit(t *testing.T) {
	share.To(t, share.LavapipeConda)
	const size, limit, hostHeap = 256 * units.MiB, 32 * units.MiB, 1
	want := testrig.Words(size, 1)
	strategies := soak.Pick([]memory.Strategy{memory.Adaptive}, []memory.Strategy{memory.Adaptive, memory.Aggressive, memory.Pool(size + limit)})
	underStrategies(t, strategies, func(t *testing.T) []scoria.Option {
		return []scoria.Option{scoriatest.Simulate(t, scoriatest.NVIDIA), scoria.WithPinnedLimit(limit)}
	}, func(t *testing.T, r *testrig.Rig) {
		b := r.From(want, memory.State)
		require.True(t, b.Placement().Resident)
		r.Holds(b, want)
		assert.EqualValues(t, size, r.Stats().UploadedBytes)
		assert.LessOrEqual(t, r.Layer.Counts().PeakHeapBytes[hostHeap], int64(limit))
	})
}

// onMachine has the driver list several devices.
func onMachine(t *testing.T, listings ...simulate.Listing) scoria.Option {
	t.Setenv("SCORIA_DEVICE", "")
	return func(s *engine.Config) { s.Driver.Layer = &simulate.Machine{Listings: listings} }
}

func listed(t *testing.T, name string, layout simulate.Layout, gpu byte, driver vulkan.DriverId) simulate.Listing {
	layout.Name = name
	return simulate.Listing{Layer: simulate.New(layout, func(misuse string) { t.Error(misuse) }), GPU: gpu, Driver: driver}
}

func TestACardBeatsALargerIntegratedGPUListedFirst(t *testing.T) {
	large := simulate.IntelIntegrated()
	large.Heaps[0].Bytes = 64 * units.GiB
	integrated := listed(t, "integrated", large, 1, vulkan.DriverIDIntelOpenSourceMesa)
	card := listed(t, "card", simulate.AMD(), 2, vulkan.DriverIDMesaRadv)
	r := testrig.Open(t, onMachine(t, integrated, card))
	assert.Equal(t, vk.Discrete, r.Info().Type)
	assert.Zero(t, r.Info().Index)
	mixBuffers(t, r, 2, units.KiB)
	assert.Positive(t, card.Counts().ComputeSubmits)
	assert.Zero(t, integrated.Counts().Allocations)

	second := testrig.Open(t, onMachine(t, integrated, listed(t, "card", simulate.AMD(), 2, vulkan.DriverIDMesaRadv)), scoria.WithDevice("1"))
	assert.Equal(t, vk.Integrated, second.Info().Type)
	mixBuffers(t, second, 2, units.KiB)
}

func TestOneGPUUnderTwoDriversIsOneDevice(t *testing.T) {
	// The worse driver comes first, and reports more memory.
	machine := func() scoria.Option {
		return onMachine(t,
			listed(t, "AMDVLK", simulate.AMDResizableBAR(), 1, vulkan.DriverIDAMDOpenSource),
			listed(t, "RADV", simulate.AMD(), 1, vulkan.DriverIDMesaRadv))
	}
	r := testrig.Open(t, machine())
	assert.Equal(t, "RADV (simulated)", r.Info().Name)
	mixBuffers(t, r, 2, units.KiB)

	_, err := scoria.Open(machine(), scoria.WithDevice("1"))
	require.ErrorIs(t, err, vk.ErrNoDevice)
	assert.Regexp(t, `among 0: RADV \(simulated\)$`, err)
}

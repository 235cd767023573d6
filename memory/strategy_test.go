package memory_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

const (
	// link is large enough for a copy to take the transfer queue.
	link = 256 * units.KiB
	// cardHeap and hostHeap are those of the NVIDIA layout.
	cardHeap, hostHeap = 0, 1
)

var mix = testkernels.MixParams{Keep: 3, Scale: 5, Add: 7}

func only(s ...memory.Strategy) []memory.Strategy { return s }

// chain is a program that mixes each of its buffers into the next.
type chain struct {
	t       *testing.T
	rig     *testrig.Rig
	buffers []*memory.Buffer
	want    [][]uint32
	program *pipeline.Program
}

func newChain(t *testing.T, r *testrig.Rig, links int) *chain {
	c := &chain{t: t, rig: r}
	for i := range links {
		c.want = append(c.want, testrig.Words(link, i))
		c.buffers = append(c.buffers, r.From(c.want[i], memory.State))
	}
	c.program = r.Program(func(rec *pipeline.Recorder) {
		for i := 1; i < links; i++ {
			testrig.Mix(rec, mix, c.buffers[i-1], c.buffers[i])
		}
	})
	return c
}

// run returns the bytes that it moved.
func (c *chain) run() int64 {
	c.t.Helper()
	before := c.rig.Stats()
	require.NoError(c.t, c.program.Run(c.t.Context()))
	for i := 1; i < len(c.want); i++ {
		mix.Apply(c.want[i-1], c.want[i])
	}
	after := c.rig.Stats()
	return after.UploadedBytes + after.DownloadedBytes - before.UploadedBytes - before.DownloadedBytes
}

func (c *chain) check() {
	c.t.Helper()
	for i, b := range c.buffers {
		c.rig.Holds(b, c.want[i])
	}
}

func TestConservativeHoldsOneStep(t *testing.T) {
	testrig.Each(t, only(memory.Conservative), 0, func(t *testing.T, r *testrig.Rig) {
		c := newChain(t, r, 6)
		c.run()
		assert.EqualValues(t, (6+5)*link, c.run())
		c.check()
		assert.EqualValues(t, 2*link, r.Stats().PeakDeviceBytes)
		assert.Zero(t, r.Stats().ReservedBytes)
	})
}

func TestWorkThatFitsMovesAndAllocatesNothingOnceWarm(t *testing.T) {
	testrig.Each(t, append(testrig.Resident(8*units.MiB), memory.Adaptive), 0, func(t *testing.T, r *testrig.Rig) {
		c := newChain(t, r, 4)
		churn := func() {
			b := r.New(link, memory.BufferOptions{})
			require.NoError(t, r.Mix(mix, c.buffers[0], b))
			require.NoError(t, b.Close())
		}
		c.run()
		churn()
		warm := r.Stats().DriverAllocations
		for range 3 {
			assert.Zero(t, c.run())
			churn()
		}
		assert.Equal(t, warm, r.Stats().DriverAllocations)
		assert.Zero(t, r.Stats().Spills)
		c.check()
	})
}

func TestSpillingStrategiesFinishWhatDoesNotFit(t *testing.T) {
	for _, budget := range []int64{2 * link, 5*link + 1000} {
		testrig.Each(t, testrig.Spilling(), budget, func(t *testing.T, r *testrig.Rig) {
			c := newChain(t, r, 8)
			c.run()
			assert.Positive(t, c.run())
			c.check()
			if r.IsCard() {
				assert.LessOrEqual(t, r.Layer.Counts().PeakHeapBytes[cardHeap], budget)
				assert.Positive(t, r.Layer.Counts().TransferSubmits)
			}
		})
	}
}

func TestAStepAboveTheBudgetIsRefusedWithDataIntact(t *testing.T) {
	testrig.Each(t, testrig.Spilling(), 2*link-1, func(t *testing.T, r *testrig.Rig) {
		c := newChain(t, r, 3)
		var full *memory.OutOfMemoryError
		require.ErrorAs(t, c.program.Run(t.Context()), &full)
		assert.Equal(t, []int64{2 * link, 2*link - 1}, []int64{full.Requested, full.LimitBytes})
		c.check()
	})
}

func TestResidentStrategiesRefuseWithDataIntact(t *testing.T) {
	testrig.Each(t, testrig.Resident(4*link), 4*link, func(t *testing.T, r *testrig.Rig) {
		c := newChain(t, r, 4)
		_, err := r.Memory().NewBuffer(1, memory.BufferOptions{Label: "straw"})
		assert.ErrorAs(t, err, new(*memory.OutOfMemoryError))
		assert.ErrorContains(t, err, `"straw"`)
		assert.ErrorAs(t, r.Memory().SetBudget(t.Context(), 3*link), new(*memory.OutOfMemoryError))
		assert.EqualValues(t, 4*link, r.Stats().Budget)
		c.run()
		c.check()
	})
}

func TestUnifiedStagesNothing(t *testing.T) {
	testrig.Each(t, only(memory.Unified), 0, func(t *testing.T, r *testrig.Rig) {
		c := newChain(t, r, 3)
		onCard := r.New(link, memory.BufferOptions{HostWriteOnly: true})
		require.NoError(t, onCard.Write(t.Context(), 0, make([]byte, link)))
		c.run()
		c.check()
		assert.Zero(t, r.Stats().StagedBytes)
		assert.Zero(t, r.Stats().PinnedBytes)
		if r.IsCard() {
			assert.Equal(t, memory.Placement{Resident: true, Heap: cardHeap, Mapped: true}, onCard.Placement())
			assert.Equal(t, memory.Placement{Resident: true, Heap: hostHeap, Mapped: true}, c.buffers[0].Placement())
		}
	})
}

func TestPoolNeverAllocatesAfterOpen(t *testing.T) {
	testrig.Each(t, only(memory.Pool(8*link)), 0, func(t *testing.T, r *testrig.Rig) {
		opened := r.Stats().DriverAllocations
		c := newChain(t, r, 8)
		r.New(link, memory.BufferOptions{Usage: memory.Transfer})
		r.New(4, memory.BufferOptions{Usage: memory.Binding})
		require.NoError(t, r.Memory().Trim(t.Context()))
		c.run()
		c.check()
		assert.Equal(t, opened, r.Stats().DriverAllocations)
		if r.Layer != nil {
			assert.EqualValues(t, opened, r.Layer.Counts().Allocations)
		}
	})
}

func TestPoolAboveTheBudgetFailsAtOpen(t *testing.T) {
	_, err := scoria.Open(scoria.WithStrategy(memory.Pool(2*units.MiB)), scoria.WithBudget(units.MiB))
	assert.ErrorAs(t, err, new(*memory.OutOfMemoryError))
}

func TestLargeCopiesTakeTheTransferQueue(t *testing.T) {
	for _, strategy := range append(testrig.Spilling(), memory.Aggressive, memory.Pool(32*units.MiB)) {
		r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA), scoria.WithStrategy(strategy))
		c := newChain(t, r, 2)
		c.run()
		c.check()
		assert.GreaterOrEqual(t, r.Layer.Counts().TransferSubmits, 3, strategy)
		assert.GreaterOrEqual(t, r.Stats().StagedBytes, int64(3*link), strategy)
	}
}

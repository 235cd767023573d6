package memory_test

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func TestPinnedMemoryIsPooledAlignedAndSafeToCloseInFlight(t *testing.T) {
	testrig.Each(t, only(memory.Adaptive), 0, func(t *testing.T, r *testrig.Rig) {
		var all sync.WaitGroup
		for worker := range 4 {
			dst := r.New(link, memory.BufferOptions{})
			all.Go(func() {
				for round := range 8 {
					want, got := testrig.Words(link, 8*worker+round), make([]uint32, link/4)
					p, err := r.Memory().NewPinned(link)
					assert.NoError(t, err)
					words, err := memory.Elements[uint32](t.Context(), p)
					assert.NoError(t, err)
					address, err := p.Pointer(t.Context())
					assert.NoError(t, err)
					assert.Equal(t, unsafe.Pointer(&words[0]), address)
					assert.Zero(t, uintptr(address)%16)
					copy(words, want)
					assert.NoError(t, memory.Copy(t.Context(), dst, p))
					assert.NoError(t, p.Close()) // another worker would overwrite it if it were reused now
					assert.NoError(t, dst.Read(t.Context(), 0, units.Cast[byte](got)))
					assert.Equal(t, want, got)
				}
			})
		}
		all.Wait()
		stats := r.Stats()
		assert.Equal(t, stats.DownloadedBytes, stats.StagedBytes, "only the reads were staged")
		assert.Less(t, stats.DriverAllocations, int64(16))
	})
}

func TestSpilledDataMakesWayForPinnedMemory(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA), scoria.WithBudget(2*link), scoria.WithPinnedLimit(8*link))
	c := newChain(t, r, 8)
	c.run()
	p, err := r.Memory().NewPinned(4 * link)
	require.NoError(t, err)
	c.run()
	c.check()
	_, err = r.Memory().NewPinned(1)
	assert.ErrorContains(t, err, `the limit on pinned memory, less the 1 MiB of its 2 MiB that staging keeps, is 1 MiB with 1 MiB in use (1 MiB of transfer "pinned")`)
	assert.LessOrEqual(t, r.Stats().PinnedBytes, int64(8*link))
	require.NoError(t, p.Close())
}

// pages returns memory that starts some bytes past a multiple of the largest import alignment.
func pages(size, past int) []byte {
	const alignment = 64 * units.KiB
	bytes := make([]byte, size+2*alignment)
	return bytes[int(-uintptr(unsafe.Pointer(&bytes[0]))%alignment)+past:][:size]
}

func TestImportWorksInPlaceOrByCopy(t *testing.T) {
	refusing := simulate.NVIDIA()
	refusing.Import.Refused = true
	for name, c := range map[string]struct {
		layout   func(*testing.T) scoria.Option
		past     int
		imported bool
	}{
		"native":     {func(*testing.T) scoria.Option { return nil }, 0, true},
		"card":       {func(t *testing.T) scoria.Option { return scoriatest.Simulate(t, scoriatest.NVIDIA) }, 0, true},
		"misaligned": {func(t *testing.T) scoria.Option { return scoriatest.Simulate(t, scoriatest.NVIDIA) }, 16, false},
		"absent":     {func(t *testing.T) scoria.Option { return scoriatest.Simulate(t, scoriatest.Minimal) }, 0, false},
		"refused":    {func(t *testing.T) scoria.Option { return testrig.Simulate(t, refusing) }, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := testrig.Open(t, c.layout(t))
			own, want := pages(link, c.past), testrig.Words(link, 1)
			words := units.Cast[uint32](own)
			copy(words, want)
			p, err := r.Memory().Import(own)
			require.NoError(t, err)
			assert.Equal(t, c.imported && r.Info().Limits.ImportAlignment > 0, p.Imported())
			assert.EqualValues(t, link, p.Size())

			require.NoError(t, r.Mix(mix, p, p))
			mix.Apply(want, want)
			bytes, err := p.Bytes(t.Context())
			require.NoError(t, err)
			assert.Same(t, &own[0], &bytes[0])
			assert.Equal(t, want, words)

			words[7], want[7] = 42, 42
			b := r.New(link, memory.BufferOptions{})
			require.NoError(t, memory.Copy(t.Context(), b, p))
			require.NoError(t, r.Mix(mix, b, b))
			require.NoError(t, memory.Copy(t.Context(), p, b))
			require.NoError(t, p.Close())
			mix.Apply(want, want)
			assert.Equal(t, want, words)
			require.NoError(t, p.Close())
			require.NoError(t, r.Memory().Trim(t.Context()))
			assert.Zero(t, r.Stats().PinnedBytes+r.Stats().StagedBytes)
		})
	}
}

func TestSmallWritesShareASubmission(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
	b, want := r.New(800, memory.BufferOptions{}), testrig.Words(800, 0)
	for i := range want {
		require.NoError(t, b.Write(t.Context(), 4*int64(i), units.Cast[byte](want[i:i+1])))
	}
	r.Holds(b, want)
	assert.Equal(t, 1, r.Layer.Counts().ComputeSubmits+r.Layer.Counts().TransferSubmits)
}

func TestAnImportEndsHoweverItIsClosed(t *testing.T) {
	for _, past := range []int{0, 16} {
		r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
		own, want := pages(link, past), testrig.Words(link, 1)
		p, err := r.Memory().Import(own)
		require.NoError(t, err)
		b := r.From(want, memory.State)
		require.NoError(t, memory.Copy(t.Context(), p, b))
		require.NoError(t, errors.Join(p.Range().Buffer.Close(), p.Close(), b.Close()))
		assert.True(t, slices.Equal(want, units.Cast[uint32](own)))
		require.NoError(t, r.Memory().Trim(t.Context()))
		assert.Zero(t, r.Layer.Counts().LiveAllocations)
	}
}

func TestSpilledDataMakesWayForAnImport(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA), scoria.WithPinnedLimit(8*link))
	var weights []*memory.Buffer
	for i := range 4 {
		weights = append(weights, r.From(testrig.Words(link, i), memory.Weights))
	}
	p, err := r.Memory().Import(pages(2*link, 0))
	require.NoError(t, err)
	assert.Equal(t, r.Info().Limits.ImportAlignment > 0, p.Imported())
	require.NoError(t, p.Close())
	for i, b := range weights {
		r.Holds(b, testrig.Words(link, i))
	}
}

// Bytes left in the host's cache could land on what the device writes for the memory's next owner.
func TestClosingPinnedMemoryFlushesWhatTheHostWrote(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.Minimal))
	p, err := r.Memory().NewPinned(link)
	require.NoError(t, err)
	_, err = p.Bytes(t.Context())
	require.NoError(t, err)
	var calls []string
	r.Layer.FailCalls(func(call string) vulkan.Result {
		calls = append(calls, call)
		return vulkan.Success
	})
	require.NoError(t, p.Close())
	assert.Contains(t, calls, "vkFlushMappedMemoryRanges")
}

package driver

import (
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
)

// page is the largest alignment that a driver may ask for.
const page = 64 * units.KiB

// pages returns aligned memory that outlives the blocks made after it.
func pages(t *testing.T, count int) []byte {
	memory := make([]byte, (count+1)*page)
	t.Cleanup(func() { runtime.KeepAlive(memory) })
	return memory[-spanOf(memory).start%page:][:count*page]
}

func (r rig) needImport() rig {
	if r.adapter.Limits.ImportAlignment == 0 {
		r.t.Skip("the device cannot import host memory")
	}
	return r
}

func (r rig) inPlace(memory []byte) hal.Region {
	r.t.Helper()
	b, err := r.Import(memory)
	require.NoError(r.t, err)
	r.free(b)
	return hal.Region{Block: b, Size: int64(len(memory))}
}

func (r rig) refuses(memory []byte, why string) {
	r.t.Helper()
	blocks, spans := r.blocks.Load(), len(r.imported.spans)
	b, err := r.Import(memory)
	require.ErrorContains(r.t, err, why)
	assert.Nil(r.t, b)
	assert.Equal(r.t, blocks, r.blocks.Load())
	assert.Len(r.t, r.imported.spans, spans)
}

func TestImportedMemoryIsUsedInPlace(t *testing.T) {
	onEveryLayout(t, func(t *testing.T, r rig) {
		if _, found := r.needImport().adapter.typeForImport(math.MaxUint32); !found {
			t.Skip("the device has no coherent memory")
		}
		memory, want := pages(t, 2), pattern(page, 0)
		copy(memory, want)
		source, result := r.inPlace(memory[:page]), r.inPlace(memory[page:])
		assert.Same(t, &memory[0], &source.Block.Bytes()[0])
		assert.Len(t, source.Block.Bytes(), page)
		assert.True(t, source.Block.Readable())
		assert.Zero(t, r.heapBytes[source.Block.Heap()].Load())
		if r.layer != nil {
			assert.Equal(t, 2, r.layer.Counts().Imports)
			assert.Zero(t, r.layer.Counts().PeakHeapBytes)
		}

		middle := r.region(hal.DeviceLocal, page)
		done := r.copy(hal.Compute, result, middle, r.copy(hal.Transfer, middle, source, hal.Stamp{}))
		assert.Equal(t, want, r.read(result, done))

		copy(memory, words(20))
		double, buffers := r.pipeline(affineSpec(2)), []hal.Region{source.Slice(0, 4), r.staged(words(2))}
		done = r.submit(r.record(hal.Compute, func(c hal.Commands) { c.Dispatch(double, bound(buffers...), words(1), oneGroup) }), done)
		require.NoError(t, r.Wait(t.Context(), done))
		assert.Equal(t, words(42), memory[:4])
	})
}

func TestImportRefusesBadRanges(t *testing.T) {
	check := func(r rig) {
		memory, half := pages(r.t, 4), r.adapter.Limits.ImportAlignment/2
		r.refuses(nil, "0 bytes")
		r.refuses(memory[half:][:page], "multiples of")
		r.refuses(memory[:page+half], "multiples of")

		b, err := r.Import(memory[page : 3*page])
		require.NoError(r.t, err)
		for _, overlap := range [][]byte{memory, memory[page : 3*page], memory[:2*page], memory[2*page:], memory[page : 2*page]} {
			r.refuses(overlap, "already imported")
		}
		b.Free()
		r.inPlace(memory)
	}
	t.Run("bare", func(t *testing.T) { check(openBare(t).needImport()) })
	t.Run("large pages", func(t *testing.T) {
		r := openSimulated(t, simulate.Apple()).needImport()
		assert.GreaterOrEqual(t, r.adapter.Limits.ImportAlignment, int64(16*units.KiB))
		check(r)
	})
}

func TestDevicesThatRefuseAnImport(t *testing.T) {
	openSimulated(t, simulate.Minimal()).refuses(pages(t, 1), "cannot import host memory")
	for why, change := range map[string]func(*simulate.Layout){
		"VK_ERROR_INVALID_EXTERNAL_HANDLE": func(l *simulate.Layout) { l.Import.Refused = true },
		"no coherent":                      func(l *simulate.Layout) { *l = nonCoherent() },
		"an allocation holds":              func(l *simulate.Layout) { l.Limits.AllocationBytes = page / 2 },
		"allows 0 allocations":             func(l *simulate.Layout) { l.Limits.Allocations = 0 },
	} {
		t.Run(why, func(t *testing.T) {
			layout := simulate.NVIDIA()
			change(&layout)
			r := openSimulated(t, layout).needImport()
			r.refuses(pages(t, 1), why)
			assert.Zero(t, r.layer.Counts().LiveAllocations)
		})
	}
}

func TestImportRefusesAPaddedBuffer(t *testing.T) {
	r := openBare(t).needImport()
	next := r.GetBufferMemoryRequirements
	r.GetBufferMemoryRequirements = func(d vulkan.Device, buffer vulkan.Buffer, needs *vulkan.MemoryRequirements) {
		next(d, buffer, needs)
		needs.Size += 16
	}
	r.refuses(pages(t, 1), "pads")
}

func TestFailedImportLeaksNothing(t *testing.T) {
	r, memory := openSimulated(t, simulate.NVIDIA()).needImport(), pages(t, 1)
	failed := sweep(func(f *fault) {
		r.layer.FailCalls(f.decide)
		b, err := r.Import(memory)
		if r.layer.FailCalls(nil); f.first == "" {
			require.NoError(t, err)
			b.Free()
		} else {
			require.ErrorContains(t, err, f.first)
		}
		assert.Zero(t, r.layer.Counts().LiveAllocations, "after failing %s", f.first)
	})
	assert.Subset(t, failed, []string{"vkGetMemoryHostPointerPropertiesEXT", "vkCreateBuffer", "vkAllocateMemory", "vkBindBufferMemory"})
}

func TestTypeForImport(t *testing.T) {
	a := withHeaps(Discrete, heapOf(units.GiB, deviceLocal, vck|vulkan.MemoryPropertyDeviceCoherentBitAMD), heapOf(0, vc, vck))
	for allowed, want := range map[uint32]uint32{0b1111: 3, 0b0111: 2} {
		index, found := a.typeForImport(allowed)
		assert.True(t, found)
		assert.Equal(t, want, index)
	}
	_, found := a.typeForImport(0b0011)
	assert.False(t, found)
}

func TestSimulationReportsAMisalignedImport(t *testing.T) {
	var reports inbox
	layout := simulate.NVIDIA()
	layout.Import.Alignment = page
	r := openWith(t, hal.Config{OnMessage: validation(t), Layer: simulate.New(layout, reports.receive)}).needImport()
	r.adapter.Limits.ImportAlignment = page / 2
	r.refuses(pages(t, 1)[:page/2], "vkAllocateMemory")
	assert.Contains(t, reports.take(), "must be aligned to 65536")
}

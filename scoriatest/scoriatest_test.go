package scoriatest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/engine"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// The heaps of scoriatest.AMD.
const cardHeap, hostHeap, windowHeap = 0, 1, 2

func filled(t *testing.T, device *scoria.Device, usage memory.Usage) *scoria.Buffer[uint32] {
	t.Helper()
	buffer, err := scoria.From(device, []uint32{1, 2, 3}, scoria.WithUsage(usage))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, buffer.Close()) })
	return buffer
}

// useOnDevice copies a buffer there, because strategies that spill place one only once it is used.
func useOnDevice(t *testing.T, device *scoria.Device, buffer *scoria.Buffer[uint32]) {
	t.Helper()
	result, err := scoria.New[uint32](device, buffer.Len())
	require.NoError(t, err)
	defer func() { assert.NoError(t, result.Close()) }()
	require.NoError(t, memory.Copy(t.Context(), result, buffer))
	got := make([]uint32, buffer.Len())
	require.NoError(t, result.Read(t.Context(), got))
	assert.Equal(t, []uint32{1, 2, 3}, got)
}

func TestEveryLayoutKeepsData(t *testing.T) {
	for _, layout := range scoriatest.Layouts() {
		t.Run(string(layout), func(t *testing.T) {
			device := scoriatest.Open(t, scoriatest.Simulate(t, layout))
			useOnDevice(t, device, filled(t, device, memory.State))
		})
	}
}

func TestFixedBARKeepsBuffersInTheLargeHeap(t *testing.T) {
	for _, strategy := range []memory.Strategy{memory.Adaptive, memory.Aggressive, memory.Pool(8 * units.MiB), memory.Streaming(units.MiB)} {
		t.Run(strategy.String(), func(t *testing.T) {
			device := scoriatest.Open(t, scoriatest.Simulate(t, scoriatest.AMD), scoria.WithStrategy(strategy))
			for _, usage := range []memory.Usage{memory.Weights, memory.State} {
				buffer := filled(t, device, usage)
				useOnDevice(t, device, buffer)
				assert.Equal(t, memory.Placement{Resident: true, Heap: cardHeap}, buffer.Range().Buffer.Placement(), usage)
			}
		})
	}
}

func TestUnifiedAvoidsTheFixedBAR(t *testing.T) {
	var layer *simulate.Layer
	findLayer := func(s *engine.Config) { layer = s.Driver.Layer.(*simulate.Layer) }
	device := scoriatest.Open(t, scoriatest.Simulate(t, scoriatest.AMD), findLayer, scoria.WithStrategy(memory.Unified))
	require.EqualValues(t, 256*units.MiB, device.Info().Heaps[windowHeap].Bytes)
	for usage := memory.Weights; usage <= memory.Transfer; usage++ {
		for _, writeOnly := range []bool{false, true} {
			buffer, err := device.Memory().NewBuffer(4, memory.BufferOptions{Usage: usage, HostWriteOnly: writeOnly})
			require.NoError(t, err)
			require.NoError(t, buffer.Write(t.Context(), 0, []byte{1, 2, 3, 4}))
			assert.Equal(t, hostHeap, buffer.Placement().Heap, usage)
			require.NoError(t, buffer.Close())
		}
	}
	assert.Zero(t, layer.Counts().PeakHeapBytes[windowHeap])
}

package driver

import (
	_ "embed"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
)

// Made by: glslc -O --target-env=vulkan1.2 affine.comp -o affine.spv
//
//go:embed testdata/affine.spv
var affineCode []byte

func words(values ...uint32) (data []byte) {
	for _, v := range values {
		data = binary.LittleEndian.AppendUint32(data, v)
	}
	return data
}

func affineSpec(scale uint32) hal.PipelineSpec {
	spec := hal.PipelineSpec{
		Entry: "main", Slots: []hal.Slot{{Binding: 0, Kind: hal.StorageBuffer, Count: 1}, {Binding: 2, Kind: hal.UniformBuffer, Count: 1}},
		PushBytes: 4, Constants: map[uint32]uint32{0: 64, 7: scale},
	}
	for i := 0; i < len(affineCode); i += 4 {
		spec.Code = append(spec.Code, binary.LittleEndian.Uint32(affineCode[i:]))
	}
	return spec
}

func (r rig) pipeline(spec hal.PipelineSpec) hal.Pipeline {
	r.t.Helper()
	p, err := r.NewPipeline(spec)
	require.NoError(r.t, err)
	r.free(p)
	return p
}

var oneGroup = [3]uint32{1, 1, 1}

func TestKernelsRunAndReplay(t *testing.T) {
	onEveryLayout(t, func(t *testing.T, r rig) {
		spec := affineSpec(3)
		if len(r.adapter.Features.MatrixShapes) > 0 {
			spec.SubgroupSize = r.adapter.Limits.SubgroupSize
		}
		double, triple := r.pipeline(affineSpec(2)), r.pipeline(spec)
		values, result := r.region(hal.DeviceLocal, 512).Slice(256, 16), r.region(hal.HostCached, 16)
		buffers := []hal.Region{values, r.staged(words(10))}
		kernels := r.record(hal.Compute, func(c hal.Commands) {
			c.Dispatch(double, bound(buffers...), words(3), oneGroup)
			c.Barrier()
			c.Dispatch(triple, bound(buffers...), words(2), oneGroup)
		})
		done := r.submit(kernels, r.copy(hal.Transfer, values, r.staged(words(1, 2, 3, 4)), hal.Stamp{}))
		assert.Equal(t, words(46, 52, 16, 4), r.read(result, r.copy(hal.Transfer, result, values, done)))

		require.NoError(t, r.Wait(t.Context(), done))
		done = r.submit(kernels, done)
		assert.Equal(t, words(316, 352, 42, 4), r.read(result, r.copy(hal.Compute, result, values, done)))
	})
}

func TestCommandsAreRecordedAgainAtAnySize(t *testing.T) {
	r := openBare(t)
	add, counter := r.pipeline(affineSpec(1)), r.region(hal.HostCached, 4)
	buffers := []hal.Region{counter, r.staged(words(1))}
	c := r.record(hal.Compute, hal.Commands.Barrier)
	for _, dispatches := range []int{1, 40, 0, 3, 40} {
		require.NoError(t, c.Begin(slices.Repeat([]hal.Pipeline{add}, dispatches)...))
		c.Zero(counter)
		for range dispatches {
			c.Barrier()
			c.Dispatch(add, bound(buffers...), words(1), oneGroup)
		}
		require.NoError(t, c.End())
		assert.Equal(t, words(uint32(dispatches)), r.read(counter, r.submit(c, hal.Stamp{})))
	}
}

// The hazard is a read, because validation forgives two kernels that write one buffer.
func TestValidationSeesWhatKernelsTouch(t *testing.T) {
	needValidation(t)
	var messages inbox
	r := openWith(t, hal.Config{OnMessage: messages.receive})
	add, buffers := r.pipeline(affineSpec(1)), []hal.Region{r.region(hal.DeviceLocal, 4), r.staged(words(1))}
	result := r.region(hal.HostCached, 4)
	require.Empty(t, messages.take())
	r.record(hal.Compute, func(c hal.Commands) {
		c.Dispatch(add, bound(buffers...), words(1), oneGroup)
		c.Copy(result, buffers[0])
	})
	assert.Regexp(t, "READ.AFTER.WRITE", messages.take())
}

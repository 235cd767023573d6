package models

import (
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// These are all that passes from one device to the next: a vector for each token.
var (
	activationsIn  = pipeline.NewInput[float32]("activations")
	activationsOut = pipeline.NewOutput[float32]("new activations")
)

// stage is the part of a network that runs on one device without the host.
type stage struct {
	layerSpan
	// embeds says that it starts from tokens, and not from the activations of the stage before.
	embeds bool
	// caches has keys and values [2, sequences, kvHeads, context, dim] for each layer.
	caches []ops.Tensor
	// prompt takes a chunk of one sequence, and step a token of each sequence.
	prompt, step *pipeline.Function
}

// cacheLayout is the type, shape and bytes of one layer's cache.
type cacheLayout struct {
	dtype ops.DType
	shape []int
	bytes int64
}

func (c llamaConfig) cacheUnder(o DecoderOptions) (layout cacheLayout, err error) {
	layout = cacheLayout{dtype: ops.F32, shape: []int{2, o.Sequences, c.kvHeads, o.Context, c.headDim}}
	if o.Precision >= F16 {
		layout.dtype = ops.F16
	}
	layout.bytes, err = layout.dtype.FileBytes(layout.shape...)
	return layout, err
}

func (s *stage) allocate(layout cacheLayout) error {
	// Buffers get their memory at first use, so nothing else would refuse a cache that the machine cannot hold.
	var heaps int64
	for _, heap := range s.device.Info().Heaps {
		heaps += heap.Bytes
	}
	if layers := s.end - s.first; layers > 0 && layout.bytes > heaps/int64(layers) {
		return fmt.Errorf("it takes %s for each of %d layers, and all the device's heaps, the host's included, have %s",
			units.Format(layout.bytes), layers, units.Format(heaps))
	}
	for i := s.first; i < s.end; i++ {
		cache, err := s.device.Memory().NewBuffer(layout.bytes, memory.BufferOptions{Usage: memory.State, Label: fmt.Sprint("cache ", i)})
		if err != nil {
			return err
		}
		s.caches = append(s.caches, ops.NewTensor(cache, layout.dtype, layout.shape...))
	}
	return nil
}

func (s *stage) closeCaches() (err error) {
	for _, cache := range s.caches {
		err = errors.Join(err, cache.Range().Buffer.Close())
	}
	return err
}

// declareCaches says for each layer where the tokens of so many sequences go.
func (s *stage) declareCaches(r *pipeline.Recorder, sequences int) (layers []ops.CacheUpdate) {
	if len(s.caches) == 0 {
		return nil
	}
	update := ops.CacheUpdate{Starts: declareWords(r, firstPositions, sequences), Lengths: declareWords(r, newLengths, sequences), Rows: declareWords(r, cacheRows, sequences)}
	for _, cache := range s.caches {
		half := cache.Shape()[1:]
		update.Keys, update.Values = cache.Slice(0, 0, 1).Reshape(half...), cache.Slice(0, 1, 2).Reshape(half...)
		layers = append(layers, update)
	}
	return layers
}

func declareWords(r *pipeline.Recorder, in pipeline.Input[uint32], shape ...int) ops.Tensor {
	return ops.NewTensor(in.Declare(r, shape...), ops.U32, shape...)
}

func declareFloats(r *pipeline.Recorder, in pipeline.Input[float32], shape ...int) ops.Tensor {
	return ops.NewTensor(in.Declare(r, shape...), ops.F32, shape...)
}

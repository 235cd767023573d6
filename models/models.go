// Package models runs language models on a device, within any memory budget: encoders of the BERT family, which
// turn texts into vectors, and decoders of the Llama architecture, which continue them.
//
// A model is named by a path, or by a hub name such as owner/name or owner/name/file.gguf, which is downloaded
// once into the Hugging Face cache. Its weights stay in their files, which must not change while it is open.
//
// The package uses only Scoria's public API, and is meant to be read as a reference.
package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/models/internal/hub"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// Options are common to all models.
type Options struct {
	// Preparation says when the model's programs are made.
	Preparation pipeline.Preparation
	// Progress, if not nil, is told how many bytes of a file have been downloaded.
	Progress func(file string, done, total int64)
}

// mostRunTokens bounds a batch of texts and a chunk of a prompt, far above what makes any device faster.
const mostRunTokens = 1 << 20

// openModel opens a path or a hub name. The caller closes the loader.
func openModel(ctx context.Context, device *scoria.Device, model string, o Options) (*loader, error) {
	if err := cmp.Or(device.Err(), ctx.Err()); err != nil {
		return nil, err
	}
	path, err := hub.Resolve(ctx, model, func(p hub.Progress) {
		if o.Progress != nil {
			o.Progress(p.File, p.Done, p.Total)
		}
	})
	if err != nil {
		return nil, named(err)
	}
	// The device's verdict is asked for after each result, so that a driver which only compiles still gets the model. Startup leaves no work for then.
	rt := device.Runtime()
	if mode, _ := o.Preparation.Resolve(rt.SupportsOnDemand()); mode == pipeline.Startup {
		if err := rt.SelfTest(ctx); err != nil && !errors.Is(err, vk.ErrWrongResults) {
			return nil, err
		}
	}
	files, err := checkpoint.Open(path)
	if err != nil {
		return nil, named(err)
	}
	return &loader{files: files, memory: device.Memory(), runtime: rt}, nil
}

// named puts the package's name before an error, if there is one.
func named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("models: %w", err)
}

func isNotFinite(v float32) bool { return !(math.Abs(float64(v)) <= math.MaxFloat32) }

// Package models runs language models on a device, within any memory budget: encoders of the BERT family, which
// turn texts into vectors or rerank them, and decoders of the Llama architecture, which continue them.
//
// A model is named by a path, or by a hub name such as owner/name or owner/name/file.gguf, which is downloaded
// once into the Hugging Face cache. The name may end in @revision: a branch, a tag or a commit.
// A model's weights stay in their files, which must not change while it is open.
//
// The package uses only Scoria's public API, and is meant to be read as a reference.
package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/models/internal/hub"
	"github.com/scoria-gpu/scoria/models/internal/tokenizer"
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

// openModel opens a decoder's path or hub name. The caller closes the loader.
func openModel(ctx context.Context, device *scoria.Device, model string, o Options) (*loader, error) {
	return openAccepted(ctx, device, model, o, hub.Generation, func(files *checkpoint.Checkpoint) error {
		_, err := readLlamaConfig(files)
		if err == nil {
			_, err = tokenizer.FromFolder(files.Path)
		}
		return err
	})
}

// openAccepted opens a path or a hub name. Before a folder's weights are downloaded, accept sees it without any tensors.
func openAccepted(ctx context.Context, device *scoria.Device, model string, o Options, use hub.Use, accept func(*checkpoint.Checkpoint) error) (*loader, error) {
	if err := cmp.Or(device.Err(), ctx.Err()); err != nil {
		return nil, err
	}
	if filepath.Ext(model) == ".onnx" {
		return nil, fmt.Errorf("models: %s: is an ONNX file; %s", model, checkpoint.ONNXAdvice)
	}
	path, err := hub.Resolve(ctx, model, hub.Options{Use: use, Progress: o.Progress, Accept: func(folder string) error {
		files, err := checkpoint.OpenSettings(folder)
		if err != nil {
			return err
		}
		return accept(files)
	}})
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

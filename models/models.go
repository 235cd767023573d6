// Package models runs language models on a device, within any memory budget: encoders of the BERT family, which
// turn texts into vectors or rerank them, and decoders of the Llama family, which continue them.
//
// A model is named by a path, or by a hub name such as owner/name or owner/name/file.gguf, which is downloaded
// once into the Hugging Face cache. The name may end in @revision: a branch, a tag or a commit.
// A model's weights stay in their files, which must not change while it is open.
//
// But for sharing work among devices, the package uses only Scoria's public API, and is meant to be read as a reference.
package models

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/crew"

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
	// Group, if set, stands in for the device, which may then be nil. An encoder or a reranker is loaded on each of its
	// devices, which take batches as they are free. A decoder shares out its layers.
	Group *scoria.Group
}

// on returns the options with a group, which if none was given is of the one device.
func (o Options) on(device *scoria.Device) (_ Options, err error) {
	if o.Group != nil {
		return o, o.Group.Err()
	}
	if err = device.Err(); err == nil {
		o.Group, err = scoria.NewGroup(device)
	}
	return o, err
}

// slowestType is what sizes must suit: a software driver, if the group has one.
func slowestType(group *scoria.Group) vk.DeviceType {
	devices := group.Devices()
	isSoftware := func(d *scoria.Device) bool { return d.Info().Type == vk.Software }
	return devices[max(slices.IndexFunc(devices, isSoftware), 0)].Info().Type
}

// mostRunTokens bounds a batch of texts and a chunk of a prompt, far above what makes any device faster.
const mostRunTokens = 1 << 20

// openModel opens a path or a hub name, and the caller closes the loader.
// Before a folder's weights are downloaded, accept sees it without any tensors.
func openModel(ctx context.Context, model string, o Options, use hub.Use, accept func(*checkpoint.Checkpoint) error) (*loader, error) {
	if err := ctx.Err(); err != nil {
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
	if err := crew.Of(o.Group).Each(ctx, func(ctx context.Context, member int) error {
		rt := o.Group.Devices()[member].Runtime()
		if mode, _ := o.Preparation.Resolve(rt.SupportsOnDemand()); mode == pipeline.Startup {
			if err := rt.SelfTest(ctx); !errors.Is(err, vk.ErrWrongResults) {
				return err
			}
		}
		return nil
	}); err != nil {
		return nil, err
	}
	files, err := checkpoint.Open(path)
	if err != nil {
		return nil, named(err)
	}
	return &loader{files: files}, nil
}

// named puts the package's name before an error, if there is one.
func named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("models: %w", err)
}

func isNotFinite(v float32) bool { return !(math.Abs(float64(v)) <= math.MaxFloat32) }

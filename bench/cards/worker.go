package main

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/engine"
	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

const logVariable = "SCORIA_CARD_LOG"

// outcome is the kernels that a case bound, on one side.
type outcome struct {
	Kernels []kernel
	Failure string
}

// work is the process that has the card. It writes an outcome for each case to a file.
func work(ctx context.Context, c card, cases []testCase, choices []string, results string) (err error) {
	var mu sync.Mutex
	var messages []error
	validate := func(s *engine.Config) {
		s.Driver.OnMessage = func(message string) {
			mu.Lock()
			defer mu.Unlock()
			messages = append(messages, fmt.Errorf("validation: %s", message))
		}
	}
	device, err := scoria.Open(validate, scoria.WithoutCache())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, device.Close(), errors.Join(messages...)) }()
	for _, choice := range choices {
		key, name, _ := strings.Cut(choice, "=")
		device.Runtime().Choose(key, name)
	}
	file, err := os.Create(results)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	log, encoder := newLayerLog(c, os.Getenv(logVariable)), gob.NewEncoder(file)
	for _, t := range cases {
		runErr := t.run(ctx, device)
		kernels, logErr := log.bound()
		o := outcome{Kernels: kernels}
		mu.Lock()
		if failure := errors.Join(append(messages, runErr, logErr)...); failure != nil {
			o.Failure = failure.Error()
		}
		messages = nil
		mu.Unlock()
		if err := encoder.Encode(o); err != nil {
			return err
		}
	}
	return nil
}

// run submits the case, so that the layer sees which of the compiled kernels were chosen.
func (t testCase) run(ctx context.Context, device *scoria.Device) (err error) {
	if t.perform != nil {
		return t.perform(ctx, device)
	}
	var loaded []*ops.Weights
	err = device.Do(ctx, func(r *pipeline.Recorder) {
		(*record.Recorder)(r).KeepResults()
		t.record(r, func(dtype ops.DType, shape ...int) ops.Tensor {
			if _, notPlain := dtype.FileBytes(1); notPlain != nil { // quantised, which no placeholder can be
				w, _ := ops.NewWeights(device.Memory(), "weights", blank{}, dtype, shape...) // they hold their error
				loaded = append(loaded, w)
				return w.Tensor
			}
			size, _ := dtype.FileBytes(shape...)
			buffer := memory.Placeholder((size+3)&^3, memory.Activations, "input")
			r.Zero(buffer)
			return ops.NewTensor(memory.Range{Buffer: buffer, Size: size}, dtype, shape...)
		})
	})
	for _, w := range loaded {
		err = errors.Join(err, w.Close())
	}
	return err
}

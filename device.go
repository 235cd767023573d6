// Package scoria runs compute kernels on any Vulkan GPU, within a memory budget, without cgo.
//
// This package is the short way in: [Open] a device, put data in typed buffers
// with [From], and run a kernel from [Load] or a program from [Device.Record].
// Package ops has the built-in operations, and package cluster k-means and nearest neighbours,
// and package models embeddings and text generation.
package scoria

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/scoria-gpu/scoria/internal/engine"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// Device is an open GPU. Its methods may be called from any goroutine.
type Device struct {
	memory  *memory.Manager
	runtime *pipeline.Runtime
	close   func() error
}

// openDevices keeps from the garbage collector the imported memory that a forgotten device may still write.
var openDevices sync.Map

// Open opens the best device, with the Adaptive strategy unless an option says
// otherwise. If there is no GPU it takes a software driver, which [Device.Info]
// then reports. With no device at all, the error wraps [vk.ErrNoLoader],
// [vk.ErrNoDriver] or [vk.ErrNoDevice], and says what to install.
func Open(options ...Option) (*Device, error) { return open(nil, options) }

// Adopt computes on a device that an app has made, and on its queue. It uses only the features that
// the app enabled, of which [vk.Needs] has the list. [Device.Close] leaves the app's objects alive.
func Adopt(app vk.App, options ...Option) (*Device, error) {
	return open(&app, options)
}

func open(app *vk.App, options []Option) (*Device, error) {
	var config engine.Config
	for _, apply := range options {
		if apply != nil {
			apply(&config)
		}
	}
	opened, err := engine.Open(app, config)
	if err != nil {
		return nil, err
	}
	d := &Device{memory: (*memory.Manager)(opened.Memory()), runtime: (*pipeline.Runtime)(opened), close: opened.Close}
	openDevices.Store(d, nil)
	return d, nil
}

// orZero lets the nil that a failed Open returned give errors.
func (d *Device) orZero() *Device {
	if d == nil {
		return new(Device)
	}
	return d
}

// Info describes the device.
func (d *Device) Info() vk.Info {
	if d.Runtime() == nil {
		return vk.Info{}
	}
	info := *(*run.Engine)(d.runtime).Info()
	info.Heaps, info.Features.MatrixShapes = slices.Clone(info.Heaps), slices.Clone(info.Features.MatrixShapes)
	return info
}

// Err is nil while the device works. Afterwards it wraps [memory.ErrClosed] or [vk.ErrDeviceLost].
func (d *Device) Err() error { return d.Runtime().Err() }

// Memory gives untyped buffers, pinned memory, the budget and statistics.
func (d *Device) Memory() *memory.Manager { return d.orZero().memory }

// Runtime gives kernels with specialization constants, streams and profiles.
func (d *Device) Runtime() *pipeline.Runtime { return d.orZero().runtime }

// Record runs body once and returns a program that replays what it recorded.
func (d *Device) Record(body func(*pipeline.Recorder)) (*pipeline.Program, error) {
	return d.Runtime().Record(body)
}

// Do records body, runs it once and waits for it.
func (d *Device) Do(ctx context.Context, body func(*pipeline.Recorder), args ...pipeline.Arg) error {
	return d.Runtime().Do(ctx, body, args...)
}

// Prepare returns a function that keeps a program for each of many shapes: see [pipeline.Runtime.Prepare].
func (d *Device) Prepare(ctx context.Context, body func(*pipeline.Recorder, pipeline.Shape), options pipeline.FunctionOptions) (*pipeline.Function, error) {
	return d.Runtime().Prepare(ctx, body, options)
}

// Close waits for the work in flight, then frees the device with all its buffers
// and programs. If buffers were still open, the error is a [memory.LeakError] that
// names them. Closing twice is harmless.
//
// It refuses while any goroutine views a buffer, or one is lent. [Device.Err] then stays nil, and Close may be called again.
func (d *Device) Close() error {
	if d.Runtime() == nil {
		return nil
	}
	err := d.close()
	if errors.Is(d.Err(), memory.ErrClosed) {
		openDevices.Delete(d)
	}
	return err
}

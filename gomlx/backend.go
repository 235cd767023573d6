// Package gomlx runs GoMLX on any Vulkan device. Import it for its effect, and set GOMLX_BACKEND=scoria:
//
//	import _ "github.com/scoria-gpu/scoria/gomlx"
//
// Settings follow a colon, as in GOMLX_BACKEND=scoria:device=radeon,strategy=conservative,budget=2GiB.
package gomlx

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gomlx/compute"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/memory"
)

const backendName = "scoria"

func init() { compute.Register(backendName, New) }

// New opens a device for a backend, which closes it when it is finalized.
// The configuration has any of device=, strategy= and budget=, with commas between.
func New(config string) (compute.Backend, error) {
	var options []scoria.Option
	for setting := range strings.FieldsFuncSeq(config, func(r rune) bool { return r == ',' }) {
		option, err := optionOf(setting)
		if err != nil {
			return nil, fmt.Errorf("gomlx: the setting %q: %w", setting, err)
		}
		options = append(options, option)
	}
	device, err := scoria.Open(options...)
	if err != nil {
		return nil, err
	}
	return &backend{device: device, ownsDevice: true, open: map[io.Closer]bool{}}, nil
}

func optionOf(setting string) (scoria.Option, error) {
	key, text, _ := strings.Cut(setting, "=")
	switch text = strings.TrimSpace(text); strings.ToLower(strings.TrimSpace(key)) {
	case "device":
		return scoria.WithDevice(text), nil
	case "strategy":
		var s memory.Strategy
		err := s.Set(text)
		return scoria.WithStrategy(s), err
	case "budget":
		bytes, err := memory.ParseSize(text)
		return scoria.WithBudget(bytes), err
	}
	return nil, errors.New("write device=NAME, strategy=NAME or budget=SIZE")
}

// OnDevice returns a backend that shares a device with the app. Finalize it before closing the device, which it leaves open.
func OnDevice(device *scoria.Device) (compute.Backend, error) {
	if err := device.Err(); err != nil {
		return nil, err
	}
	return &backend{device: device, open: map[io.Closer]bool{}}, nil
}

type backend struct {
	device     *scoria.Device
	ownsDevice bool

	// calls is held for reading by each call that uses the device, so that Finalize waits for them.
	calls       sync.RWMutex
	isFinalized atomic.Bool
	programs    atomic.Int64 // so far

	mu   sync.Mutex
	open map[io.Closer]bool
}

var errFinalized = fmt.Errorf("gomlx: %w", compute.ErrBackendFinalized)

func (*backend) Name() string          { return backendName }
func (*backend) String() string        { return backendName }
func (*backend) NumDevices() int       { return 1 }
func (b *backend) Description() string { return "Scoria on " + b.DeviceDescription(0) }
func (b *backend) IsFinalized() bool   { return b.isFinalized.Load() }

func (b *backend) DeviceDescription(compute.DeviceNum) string { return b.device.Info().Name }

// use runs work on a device, unless the backend is finalized. Calls of it do not nest.
func (b *backend) use(device compute.DeviceNum, work func() error) error {
	b.calls.RLock()
	defer b.calls.RUnlock()
	if b.IsFinalized() {
		return errFinalized
	} else if device != 0 {
		return fmt.Errorf("gomlx: there is no device %d, since a backend has one", device)
	}
	return work()
}

// keep notes what Finalize must close.
func (b *backend) keep(resource io.Closer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.open[resource] = true
}

// free holds the lock while it closes, so that the device outlives that.
func (b *backend) free(resource io.Closer) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.open[resource] {
		return nil
	}
	delete(b.open, resource)
	return resource.Close()
}

func (b *backend) Finalize() {
	b.calls.Lock()
	defer b.calls.Unlock()
	if b.isFinalized.Swap(true) {
		return
	}
	b.mu.Lock()
	all := slices.Collect(maps.Keys(b.open))
	b.mu.Unlock()
	// The interface has no place for these errors, and what they are about is freed all the same.
	for _, resource := range all {
		_ = b.free(resource)
	}
	if b.ownsDevice {
		_ = b.device.Close()
	}
}

// Package pipeline records kernels into programs and replays them.
//
// A recording is kept as data. Barriers, the places of temporary buffers and
// what must leave the device to meet the budget all follow from it, and the
// result is encoded once and submitted many times.
package pipeline

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/paging"
	"github.com/scoria-gpu/scoria/internal/wiring"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/vk"
)

var errDeviceClosed = fmt.Errorf("pipeline: the device is %w", memory.ErrClosed)

// Runtime compiles kernels and runs programs on one device. Its methods, and
// those of its kernels and programs, may be called from any goroutine.
type Runtime struct {
	driver  hal.Device
	info    vk.Info
	shaders hal.Shaders
	config  wiring.Runtime
	memory  *memory.Manager
	pager   paging.Owner[*memory.Buffer]

	kernels   kernelSet
	cache     pipelineCache
	choices   choices
	mailboxes sync.Map // the open ones, as keys
	profiler  atomic.Pointer[Profiler]
	verdict   atomic.Pointer[error] // of SelfTest
	// compiling is held for reading during a compilation, so that closing waits for it.
	compiling sync.RWMutex
	closed    atomic.Bool // set under both this lock and the next

	// mu is held while a run is submitted. Runs therefore execute in order, which lets them share arenas.
	mu           turnLock
	programs     map[*Program]struct{}
	semaphores   semaphores
	lastRun      hal.Stamp
	arenas       []arena
	encodedSteps int         // in all encodings
	retired      []*encoding // no longer wanted, but perhaps still running
}

func init() { wiring.OpenRuntime = open }

// open also returns what closes the runtime, the memory and the driver.
func open(driver hal.Device, info vk.Info, m *memory.Manager, pager paging.Owner[*memory.Buffer], config wiring.Runtime) (*Runtime, func() error) {
	rt := &Runtime{driver: driver, info: info, shaders: driver.Shaders(), config: config, memory: m, pager: pager, programs: map[*Program]struct{}{}}
	rt.mu.held = make(chan struct{}, 1)
	rt.cache.folder, rt.cache.driver = cacheFolder(config, driver), driver
	rt.cache.load()
	rt.choices.saved, rt.choices.changed = rt.readChoices(), map[string]string{}
	return rt, rt.close
}

func (rt *Runtime) checkMade() error {
	if rt == nil || rt.driver == nil {
		return errors.New("pipeline: the runtime did not come from an open device")
	}
	return nil
}

// Err is nil while the device works. Afterwards it wraps [memory.ErrClosed] or [vk.ErrDeviceLost].
func (rt *Runtime) Err() error {
	if err := rt.checkMade(); err != nil {
		return err
	}
	if rt.closed.Load() {
		return errDeviceClosed
	}
	return rt.driver.Err()
}

func (rt *Runtime) close() error {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.compiling.Lock()
	defer rt.compiling.Unlock()
	if rt.closed.Load() {
		return nil
	}
	closed, err := rt.pager.Close()
	if !closed {
		return err
	}
	rt.closed.Store(true)
	for p := range rt.programs {
		p.dropLayout()
	}
	for m := range rt.mailboxes.Range {
		m.(*mailbox).close()
	}
	rt.abandonProfile()
	rt.freeRetired()
	rt.cache.save()
	for _, k := range rt.kernels.all() {
		if k.compiled != nil {
			k.compiled.Free()
		}
	}
	return errors.Join(err, rt.pager.Leaks(), rt.driver.Close())
}

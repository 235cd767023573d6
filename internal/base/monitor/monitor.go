// Package monitor is a mutex with a condition whose waits end with their context.
package monitor

import (
	"context"
	"slices"
	"sync"
)

// Monitor is ready as its zero value. All its methods but Lock are called with it locked.
type Monitor struct {
	sync.Mutex
	waiters []chan struct{}
}

// wakers are reused so that a wait allocates nothing.
var wakers = sync.Pool{New: func() any { return make(chan struct{}, 1) }}

// Wait unlocks until the next Broadcast.
func (m *Monitor) Wait(ctx context.Context) error {
	done, wake := ctx.Done(), wakers.Get().(chan struct{})
	m.waiters = append(m.waiters, wake)
	m.Unlock()
	select {
	case <-wake:
		wakers.Put(wake)
		m.Lock()
		return nil
	case <-done:
		m.Lock()
		m.waiters = slices.DeleteFunc(m.waiters, func(other chan struct{}) bool { return other == wake })
		return ctx.Err()
	}
}

// Await returns nil only while a condition holds.
func (m *Monitor) Await(ctx context.Context, holds func() bool) error {
	for !holds() {
		if err := m.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Broadcast wakes all who wait.
func (m *Monitor) Broadcast() {
	for _, wake := range m.waiters {
		wake <- struct{}{}
	}
	m.waiters = m.waiters[:0]
}

// Outside does slow work with the monitor unlocked.
func (m *Monitor) Outside(work func() error) error {
	m.Unlock()
	defer m.Lock()
	return work()
}

package cluster

import (
	"context"
	"errors"
	"slices"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/monitor"
)

// mostSweeps keep a device busy while the host prepares and merges.
const mostSweeps = 8

// sweepPool lends the sweeps of one device, so that all searches together stay within its reserve.
type sweepPool struct {
	device *scoria.Device
	// turn is held by the first in line, so that small searches cannot keep a large one waiting.
	turn chan struct{}

	mu    monitor.Monitor
	idle  []*sweep // the last used last
	count int      // with those that are lent
	bytes int64
}

func newSweepPool(device *scoria.Device) *sweepPool {
	return &sweepPool{device: device, turn: make(chan struct{}, 1)}
}

func (p *sweepPool) size() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bytes
}

// borrow waits for room. A sweep that is alone always has it.
func (p *sweepPool) borrow(ctx context.Context, plan sweepPlan, reserve int64) (*sweep, error) {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		for i, s := range slices.Backward(p.idle) {
			if s.sweepPlan == plan {
				p.idle = slices.Delete(p.idle, i, i+1)
				return s, nil
			}
		}
		var err error
		switch {
		case p.count == 0 || p.count < mostSweeps && p.bytes+plan.bytes() <= reserve:
			s, err := newSweep(p.device, plan)
			if err == nil {
				p.count, p.bytes = p.count+1, p.bytes+plan.bytes()
			}
			return s, err
		case len(p.idle) > 0:
			err = p.closeOldestLocked()
		default:
			err = p.mu.Wait(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (p *sweepPool) giveBack(s *sweep) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, s)
	p.mu.Broadcast()
}

func (p *sweepPool) closeOldestLocked() error {
	s := p.idle[0]
	p.idle, p.count, p.bytes = slices.Delete(p.idle, 0, 1), p.count-1, p.bytes-s.bytes()
	return s.close()
}

// close comes when none is lent.
func (p *sweepPool) close() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		err = errors.Join(err, p.closeOldestLocked())
	}
	return err
}

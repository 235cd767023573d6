package pipeline

import (
	"context"
	"sync"
)

// turnLock is a mutex that may be held for as long as a paged run takes. So a caller
// can give up waiting for it, or leave a small job to whoever holds it.
type turnLock struct {
	held chan struct{} // with room for one

	mu   sync.Mutex
	jobs []func()
}

func (l *turnLock) Lock() { l.held <- struct{}{} }

func (l *turnLock) lockUnless(ctx context.Context) error {
	if l.tryLock() { // asking for Done would allocate
		return nil
	}
	select {
	case l.held <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *turnLock) tryLock() bool {
	select {
	case l.held <- struct{}{}:
		return true
	default:
		return false
	}
}

// do runs a job under the lock: at once if that is free, and otherwise before the next turn.
func (l *turnLock) do(job func()) {
	l.mu.Lock()
	l.jobs = append(l.jobs, job)
	free := l.tryLock()
	if l.mu.Unlock(); free {
		l.Unlock()
	}
}

func (l *turnLock) Unlock() {
	l.mu.Lock()
	for len(l.jobs) > 0 {
		jobs := l.jobs
		l.jobs = nil
		l.mu.Unlock()
		for _, job := range jobs {
			job()
		}
		l.mu.Lock()
	}
	<-l.held
	l.mu.Unlock()
}

package main

import (
	"cmp"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/scoria-gpu/scoria/internal/base/clock"
)

// progress draws a bar on standard error if that is a terminal. A bar that cannot be drawn is no error.
type progress struct {
	mu       sync.Mutex
	terminal io.Writer
	bar      *progressbar.ProgressBar
	drawn    time.Time

	label       string // empty while there is nothing to show
	done, total int64
	showsCount  bool
}

const redrawInterval = 100 * time.Millisecond

func newProgress(stderr io.Writer) *progress {
	p := &progress{drawn: clock.Now()}
	if isTerminal(stderr) {
		p.terminal = stderr
	}
	return p
}

// show starts a new bar for each label. Without a total it shows a spinner.
func (p *progress) show(label string, done, total int64) { p.update(label, done, total, false) }

// count is show with the numbers in sight, for work whose first percent is long.
func (p *progress) count(label string, done, total int64) { p.update(label, done, total, true) }

func (p *progress) update(label string, done, total int64, showsCount bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if label != p.label || total != p.total {
		p.clearLocked()
	}
	p.label, p.done, p.total, p.showsCount = label, done, total, showsCount
	p.drawLocked()
}

func (p *progress) drawLocked() {
	if p.terminal == nil || p.label == "" || clock.Since(p.drawn) < redrawInterval {
		return
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions64(cmp.Or(p.total, -1),
			progressbar.OptionSetWriter(p.terminal), progressbar.OptionSetDescription(p.label), progressbar.OptionSetWidth(20),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(true), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	if p.total > 0 {
		_ = p.bar.Set64(min(p.done, p.total-1)) // a full bar could no longer be cleared
	}
	description := p.label
	if p.showsCount && p.total > 0 {
		description += fmt.Sprintf(" %d of %d", p.done, p.total)
	} else if p.showsCount {
		description += fmt.Sprintf(" %d", p.done)
	}
	p.bar.Describe(description) // which draws, as Set64 does only at a new percent
	p.drawn = clock.Now()
}

// keepMoving redraws the bar with its clock until stop is called, for steps that report seldom or never.
func (p *progress) keepMoving() (stop func()) {
	ticker, stopped := time.NewTicker(2*redrawInterval), make(chan struct{})
	go func() {
		defer ticker.Stop()
		for {
			select {
			case <-stopped:
				return
			case <-ticker.C:
				p.mu.Lock()
				p.drawLocked()
				p.mu.Unlock()
			}
		}
	}()
	return func() {
		stopped <- struct{}{}
		p.clear()
	}
}

func (p *progress) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clearLocked()
}

func (p *progress) clearLocked() {
	if p.label = ""; p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}

// hide ends all drawing.
func (p *progress) hide() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clearLocked()
	p.terminal = nil
}

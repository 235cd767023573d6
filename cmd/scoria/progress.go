package main

import (
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/scoria-gpu/scoria/internal/base/clock"
)

// progress draws a bar on standard error if that is a terminal. A bar that cannot be drawn is no error.
type progress struct {
	terminal io.Writer
	bar      *progressbar.ProgressBar
	label    string
	drawn    time.Time
}

const redrawInterval = 100 * time.Millisecond

func newProgress(stderr io.Writer) *progress {
	p := &progress{drawn: clock.Now()}
	if isTerminal(stderr) {
		p.terminal = stderr
	}
	return p
}

// show starts a new bar for each label.
func (p *progress) show(label string, done, total int64) {
	if p.terminal == nil || total <= 0 || clock.Since(p.drawn) < redrawInterval {
		return
	}
	if p.bar == nil || label != p.label {
		p.clear()
		p.label, p.bar = label, progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(p.terminal), progressbar.OptionSetDescription(label),
			progressbar.OptionSetWidth(30), progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false))
	}
	_ = p.bar.Set64(min(done, total-1)) // a full bar could no longer be cleared
	p.drawn = clock.Now()
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}

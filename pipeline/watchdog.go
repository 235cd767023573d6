package pipeline

import (
	"time"

	"github.com/scoria-gpu/scoria/vk"
)

// Windows and amdgpu reset a device whose submission takes two seconds. Programs are cut
// by an estimate of their work at first, and by the clock once a run has shown it to be low.
const (
	longSubmission      = 500 * time.Millisecond
	shortSubmission     = 100 * time.Millisecond
	stepsInSubmission   = 4096
	workInByte          = 16
	workInAnyInvocation = 256 // for a kernel that declares none
)

// submissionWork is the operations that the slowest devices of a type do in about a third of a second.
func submissionWork(device vk.DeviceType) int64 {
	if device == vk.Discrete {
		return 256e9
	}
	return 32e9
}

// shareOfSubmission estimates how much of one a step fills.
func (p *Program) shareOfSubmission(s step) float64 {
	var bytes float64
	for _, o := range s.operands {
		bytes += float64(o.Size)
	}
	work := float64(s.work)
	if work == 0 && s.kernel != nil {
		work = workInAnyInvocation
		for axis, n := range s.groups {
			work *= float64(n) * float64(s.kernel.module.LocalSize[axis])
		}
	}
	share := max(work, bytes*workInByte) / float64(submissionWork(p.runtime.info.Type))
	return max(share, 1.0/stepsInSubmission) * max(p.slowness, 1)
}

// learnFrom takes the time of a run that had the device to itself. The next run is cut finer if it was long.
func (p *Program) learnFrom(elapsed time.Duration) {
	p.runtime.mu.do(func() { p.slowDown(elapsed) })
}

func (p *Program) slowDown(elapsed time.Duration) {
	l := p.layout
	if l == nil || l.paged || len(l.segments) == len(p.steps) || elapsed < longSubmission*time.Duration(len(l.segments)) {
		return
	}
	var shares float64
	for _, s := range p.steps {
		shares += p.shareOfSubmission(s)
	}
	p.slowness = max(p.slowness, 1) * float64(elapsed) / float64(shortSubmission) / shares
	l.outdated = true
}

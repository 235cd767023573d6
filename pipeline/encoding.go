package pipeline

import (
	"context"
	"slices"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/paging"
)

const (
	// maxInFlight bounds the runs of a segment on the same buffers that are under way at once.
	maxInFlight = 4
	// maxEncodings bounds those kept for a segment, whose parameters may take turns among many buffers.
	maxEncodings = 64
	// A program of more segments shares maxEncodings among them, or its driver objects would grow with its steps.
	maxSegmentsKeptEncoded = 1024
)

// encoding is a segment as a command buffer, valid while its buffers are in the same regions.
type encoding struct {
	commands hal.Commands // nil until it is encoded
	steps    int          // that commands hold
	of       *segment     // nil unless it is valid
	regions  []hal.Region
	slot     paging.Slot // its own copy of the values
	timer    hal.Timer   // only while profiling
	done     hal.Stamp
}

// encodings have the least recently used first.
type encodings []*encoding

// touch makes one the most recently used.
func (all encodings) touch(i int) *encoding {
	e := all[i]
	all[i+copy(all[i:], all[i+1:])] = e
	return e
}

func (s *segment) matches(e *encoding) bool { return e.of == s && slices.Equal(e.regions, s.regions) }

// encodings returns those that the segment may use, and how many there may be. That is few
// without parameters: buffers that moved seldom return to the same places.
func (s *segment) encodings() (all *encodings, most int) {
	switch l := s.program.layout; {
	case len(l.segments) > maxSegmentsKeptEncoded:
		return &l.shared, maxEncodings
	case slices.ContainsFunc(s.homes, func(h home) bool { return h.parameter != nil }):
		return &s.own, maxEncodings
	}
	return &s.own, maxInFlight
}

// chooseEncoding returns the place of the one to run next, if possible one that is idle and needs no new encoding, or -1 for a new one.
func (s *segment) chooseEncoding() int {
	all, most := s.encodings()
	choice, inFlight := 0, 0
	for i, e := range slices.Backward(*all) {
		if !s.matches(e) {
			continue
		}
		if choice, inFlight = i, inFlight+1; s.program.runtime.driver.Passed(e.done) {
			return i
		}
	}
	if inFlight < maxInFlight && len(*all) < most {
		return -1
	}
	return choice
}

// awaitEncoding does beforehand the wait that idleEncoding would likely do with the memory locked.
func (s *segment) awaitEncoding(ctx context.Context) error {
	rt := s.program.runtime
	all, _ := s.encodings()
	if i := s.chooseEncoding(); i >= 0 && !rt.driver.Passed((*all)[i].done) {
		return rt.pager.Wait(ctx, (*all)[i].done)
	}
	return nil
}

// idleEncoding returns an encoding that the device is not running.
func (s *segment) idleEncoding(ctx context.Context) (*encoding, error) {
	all, _ := s.encodings()
	choice := s.chooseEncoding()
	if choice < 0 {
		choice, *all = len(*all), append(*all, new(encoding))
	}
	e := all.touch(choice)
	return e, s.program.runtime.driver.Wait(ctx, e.done)
}

// Package plan turns a list of steps into an order, barriers, placements and what stays resident.
// Its functions are pure, and know buffers only by number.
package plan

import "github.com/scoria-gpu/scoria/internal/mem/tile"

// Granule is the alignment of every buffer and window.
const Granule = 256

// Access is a step's use of a byte range.
type Access struct {
	Buffer       int
	Offset, Size int64
	// Packed is set if the step sees only a tile, which spans the range.
	Packed    *Packed
	Alignment int32 // of its offset
	// Sweep, unless it is zero, names element-wise work that writes each element of its result once.
	// Among the accesses of a step that have it, an element is used only by the invocation that writes the one at the same place.
	Sweep  int32
	Writes bool
	// Overwrites says that the step reads none of it and, if it writes, writes all. Once says that it reads each byte at most once.
	Overwrites, Once bool
}

// Packed is a tile of a buffer, and the range that is bound of its packed bytes.
type Packed struct {
	Tile         tile.Tile
	Offset, Size int64
}

// Bytes is what the access needs on the device.
func (a *Access) Bytes() int64 {
	if a.Packed != nil {
		return a.Packed.Tile.Size
	}
	return a.Size
}

func (a *Access) tile() tile.Tile {
	if a.Packed != nil {
		return a.Packed.Tile
	}
	return tile.Tile{Offset: a.Offset, Size: a.Size}
}

// Step is all that one step touches.
type Step struct {
	Accesses []Access
	// Origin is the recorded step that it is, or is a part of.
	Origin int
	// IsTransfer marks a copy of two accesses, the destination first, or a zeroing of one.
	IsTransfer bool
	// Work is its operations, as declared or estimated.
	Work  float64
	Fence *Fence
}

// Buffer is what a plan needs to know of one.
type Buffer struct {
	// Size is its length, and Room what it takes of the budget when it is resident.
	Size, Room int64
	// Temporary buffers hold nothing before their first use or after their last.
	Temporary bool
	// IsValue marks a Binding, which is always at hand.
	IsValue bool
	// OnlyCopied says that kernels must not be given it in place of a temporary.
	OnlyCopied bool
	// StaysWhole marks an image, which has no windows.
	StaysWhole bool
}

// Program is steps on numbered buffers, and how they are to be submitted.
type Program struct {
	Steps   []Step
	Buffers []Buffer
	// Serial puts a barrier after every step.
	Serial bool
	// SubmissionWork is the operations that one submission may hold, and Slowness by how much the steps outlast their estimates.
	SubmissionWork, Slowness float64
	// LargestAllocation bounds arenas and resident buffers.
	LargestAllocation int64
}

// Home is what comes to the device as a unit: an arena, a buffer, or a window on one.
type Home struct {
	Arena  int // from 1
	Buffer int
	Window tile.Tile // of no size for all of the buffer
}

// Binding is where the bytes of an access are: in a home or, if that is negative, in the value numbered ^Home.
type Binding struct {
	Home         int
	Offset, Size int64
}

// Use is a home's part in some submissions. The flags are those of mem.Use.
type Use struct {
	Home                                                 int
	Writes, Overwrites, Once, Spent, Dies, Leaves, Stays bool
}

// Turn is a step's place in the order of execution. One barrier stands between levels.
type Turn struct{ Step, Level int }

// Segment is the steps that go to the device in one submission.
type Segment struct {
	Turns     []Turn
	Uses      []Use
	HasValues bool
	// Share is how much of a submission its steps fill.
	Share float64
	// Branch is set if its last step is a look.
	Branch *Branch
}

// HasBarrierBefore reports whether one stands before a turn.
func (s *Segment) HasBarrierBefore(turn int) bool {
	return turn > 0 && s.Turns[turn].Level != s.Turns[turn-1].Level
}

// Layout is a program's plan for one amount of room. A program that fits has its
// temporaries in arenas, and is one segment unless it is long. One that does
// not is paged: it is several, and its large buffers come to the device in windows.
type Layout struct {
	Homes    []Home
	Bindings [][]Binding // of each step's accesses
	Segments []Segment
	// Need is the most bytes that are held at once.
	Need int64
	// Shares adds up those of the segments.
	Shares float64

	// Uses are those of all segments, which are held together unless the program is paged.
	Uses       []Use
	ArenaSizes []int64

	Paged bool
	// Ring is the most room that homes take which do not always stay, and Traffic the bytes that one run of many moves.
	Ring, Traffic int64
}

// IsLong reports whether a run may make more than one submission.
func (l *Layout) IsLong() bool {
	return len(l.Segments) > 1 || len(l.Segments) == 1 && l.Segments[0].Branch != nil
}

const (
	stepsInSubmission = 4096
	workInByte        = 16
)

// Share estimates how much of a submission a step fills.
func (p *Program) Share(s *Step) float64 {
	var bytes float64
	for i := range s.Accesses {
		bytes += float64(s.Accesses[i].Bytes())
	}
	return max(max(s.Work, bytes*workInByte)/p.SubmissionWork, 1.0/stepsInSubmission) * max(p.Slowness, 1)
}

// Levels is the function of that name, unless the program is serial.
func (p *Program) Levels(steps []Step) []int {
	if !p.Serial && len(steps) > 1 {
		return Levels(steps)
	}
	levels := make([]int, len(steps))
	for i := range levels {
		levels[i] = i
	}
	return levels
}

func (p *Program) newSegment(l *Layout, turns []Turn) Segment {
	s, useOf := Segment{Turns: turns}, map[int]int{}
	for _, t := range turns {
		earlier := len(s.Uses)
		for j, b := range l.Bindings[t.Step] {
			if b.Home < 0 {
				s.HasValues = true
				continue
			}
			a := &p.Steps[t.Step].Accesses[j]
			overwrites := a.Writes && a.Overwrites && b.Offset == 0 && b.Size >= p.sizeOf(l, b.Home)
			i, repeated := useOf[b.Home]
			if !repeated {
				useOf[b.Home], s.Uses = len(s.Uses), append(s.Uses, Use{Home: b.Home, Writes: a.Writes, Overwrites: overwrites, Once: a.Once})
				continue
			}
			u := &s.Uses[i]
			u.Writes, u.Once, u.Overwrites = u.Writes || a.Writes, false, u.Overwrites && (i < earlier || a.Overwrites)
		}
	}
	return s
}

func (p *Program) sizeOf(l *Layout, home int) int64 {
	switch h := l.Homes[home]; {
	case h.Arena > 0:
		return l.ArenaSizes[h.Arena-1]
	case h.Window.Size > 0:
		return h.Window.Size
	default:
		return p.Buffers[h.Buffer].Size
	}
}

// homes numbers each once.
type homes struct {
	list    []Home
	numbers map[Home]int
}

func (all *homes) number(h Home) int {
	i, known := all.numbers[h]
	if !known {
		if all.numbers == nil {
			all.numbers = map[Home]int{}
		}
		i, all.list = len(all.list), append(all.list, h)
		all.numbers[h] = i
	}
	return i
}

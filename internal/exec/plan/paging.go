package plan

import (
	"cmp"
	"slices"
)

// Buffer is what paging needs to know of one.
type Buffer struct {
	Size int64 // on the device
	// Temporary buffers hold nothing before their first use or after their last.
	Temporary bool
	// Windows of different steps may overlap, so a segment has those of only one.
	Window bool
}

// Segment is the steps from First up to End, whose buffers are resident together.
type Segment struct {
	First, End int
	Bytes      int64
}

// Segments cuts steps into runs whose buffers add up to at most target bytes.
// A step that is larger gets a run of its own, which the next steps join only
// if they need nothing more.
func Segments(steps []Step, buffers []Buffer, target int64) []Segment {
	var all []Segment
	lastIn := make([]int, len(buffers)) // the number of the last segment that has the buffer, from 1
	hasWindow := false
	for i, step := range steps {
		n := len(all)
		addsWindow := slices.ContainsFunc(step, func(a Access) bool { return buffers[a.Buffer].Window && (n == 0 || lastIn[a.Buffer] != n) })
		if added := bytesNotIn(step, buffers, lastIn, n); n == 0 || added > 0 && all[n-1].Bytes+added > target || addsWindow && hasWindow {
			all, n, hasWindow = append(all, Segment{First: i}), n+1, false
		}
		hasWindow = hasWindow || slices.ContainsFunc(step, func(a Access) bool { return buffers[a.Buffer].Window })
		all[n-1].Bytes += bytesNotIn(step, buffers, lastIn, n)
		all[n-1].End = i + 1
		for _, a := range step {
			lastIn[a.Buffer] = n
		}
	}
	return all
}

func bytesNotIn(step Step, buffers []Buffer, lastIn []int, segment int) (bytes int64) {
	for i, a := range step {
		repeated := slices.ContainsFunc(step[:i], func(b Access) bool { return b.Buffer == a.Buffer })
		if !repeated && lastIn[a.Buffer] != segment {
			bytes += buffers[a.Buffer].Size
		}
	}
	return bytes
}

// Keep chooses the buffers that stay resident from one run to the next, within
// what the temporaries leave of room bytes. A fixed choice is what suits a loop: evicting the least recently
// used would move everything on every run. A byte is worth the transfers that it saves.
func Keep(steps []Step, buffers []Buffer, segments []Segment, room int64) []bool {
	transfers := make([]int, len(buffers))
	for _, s := range segments {
		moves := map[int]int{}
		for _, step := range steps[s.First:s.End] {
			for _, a := range step {
				if moves[a.Buffer] = max(moves[a.Buffer], 1); a.Writes {
					moves[a.Buffer] = 2
				}
			}
		}
		for b, n := range moves {
			transfers[b] += n
		}
	}
	room -= peakTemporaries(steps, buffers)
	var candidates []int
	for b, buffer := range buffers {
		if !buffer.Temporary && transfers[b] > 0 {
			candidates = append(candidates, b)
		}
	}
	slices.SortStableFunc(candidates, func(a, b int) int { return cmp.Compare(transfers[b], transfers[a]) })
	keep := make([]bool, len(buffers))
	for _, b := range candidates {
		if keep[b] = buffers[b].Size <= room; keep[b] {
			room -= buffers[b].Size
		}
	}
	return keep
}

// peakTemporaries is the most bytes of temporaries that wait between one step and the next.
func peakTemporaries(steps []Step, buffers []Buffer) (peak int64) {
	change := make([]int64, len(steps))
	last := map[int]int{}
	for i, step := range steps {
		for _, a := range step {
			if previous, seen := last[a.Buffer]; seen && buffers[a.Buffer].Temporary {
				change[previous] += buffers[a.Buffer].Size
				change[i] -= buffers[a.Buffer].Size
			}
			last[a.Buffer] = i
		}
	}
	var live int64
	for _, bytes := range change {
		live += bytes
		peak = max(peak, live)
	}
	return peak
}

package plan

import (
	"cmp"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// Window is a range of a buffer that comes to the device by itself.
type Window struct {
	Buffer       int
	Offset, Size int64
}

// Windows rewrites steps so that each use of a chosen buffer goes through a window.
// The windows are numbered after the buffers, and equal ones are one. Those of one step
// never overlap: ranges that do share a window, which starts at a multiple of alignment.
func Windows(steps []Step, chosen []bool, alignment int64) (rewritten []Step, windows []Window) {
	numbers := map[Window]int{}
	for _, step := range steps {
		step = slices.Clone(step)
		covers := cover(step, chosen, alignment)
		for i, a := range step {
			at := slices.IndexFunc(covers, func(w Window) bool {
				return w.Buffer == a.Buffer && w.Offset <= a.Offset && a.Offset < w.Offset+w.Size
			})
			if at < 0 {
				continue
			}
			w := covers[at]
			if _, known := numbers[w]; !known {
				numbers[w], windows = len(chosen)+len(windows), append(windows, w)
			}
			step[i].Buffer, step[i].Offset = numbers[w], a.Offset-w.Offset
		}
		rewritten = append(rewritten, step)
	}
	return rewritten, windows
}

func cover(step Step, chosen []bool, alignment int64) (covers []Window) {
	for _, a := range step {
		if chosen[a.Buffer] {
			covers = append(covers, Window{a.Buffer, a.Offset, a.Size})
		}
	}
	slices.SortFunc(covers, func(a, b Window) int { return cmp.Or(a.Buffer-b.Buffer, cmp.Compare(a.Offset, b.Offset)) })
	for i := 1; i < len(covers); {
		a, b := covers[i-1], covers[i]
		if a.Buffer != b.Buffer || a.Offset+a.Size <= b.Offset {
			i++
			continue
		}
		start := units.RoundDown(min(a.Offset, b.Offset), alignment)
		covers[i-1] = Window{a.Buffer, start, max(a.Offset+a.Size, b.Offset+b.Size) - start}
		covers, i = slices.Delete(covers, i, i+1), max(i-1, 1) // the new start may reach the one before
	}
	return covers
}

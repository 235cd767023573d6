package pipeline

import "time"

func HistoryLength(f *Function) int { return len(f.history.byShape) }

// HeldObjects counts the planned programs, the mailboxes and the retired encodings.
func HeldObjects(rt *Runtime) int {
	count := len(rt.programs) + len(rt.retired)
	for range rt.mailboxes.Range {
		count++
	}
	return count
}

func PretendARunTook(p *Program, elapsed time.Duration) { p.learnFrom(elapsed) }

package record

import (
	"errors"
	"slices"

	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/memory"
)

// Reporter is a kernel that can fail a run. It is comparable.
type Reporter interface {
	// Explain takes the words that it left.
	Explain(run.Report) error
}

// faults is the output in which the first kernel of a run that fails says why.
type faults struct {
	words     memory.Range
	reporters []Reporter
}

// ReportShift is that of a reporter's number in the first word of its report.
const ReportShift = 16

// Faults returns zeroed words for a report, and the reporter's number. A step that writes them must follow.
func (r *Recorder) Faults(of Reporter) (words memory.Range, number uint32) {
	f := &r.faults
	if i := slices.Index(f.reporters, of); i >= 0 {
		return f.words, uint32(i)
	}
	if r.isRecordingAgain || len(f.reporters) == 1<<(32-ReportShift) {
		r.Fail(errors.New("pipeline: a kernel with checks is first used under a lower limit, or there are too many"))
	}
	if r.Err() != nil {
		return f.words, 0
	}
	if f.reporters = append(f.reporters, of); len(f.reporters) == 1 {
		port := &run.Port{Label: "faults", ElementBytes: run.ReportBytes, IsOutput: true}
		port.Explain = func(report run.Report) error {
			return f.reporters[min(int(report[0]>>ReportShift), len(f.reporters)-1)].Explain(report)
		}
		f.words = r.declare(port, run.Extent{}, run.ReportBytes)
		r.noteGaps(f.words.Buffer)
	}
	return f.words, uint32(len(f.reporters) - 1)
}

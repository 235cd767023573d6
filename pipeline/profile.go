package pipeline

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// Lane is a part of the machine that works beside the others.
type Lane string

// The lanes. The device times the first itself. The host times the second, by watching the device.
const (
	ComputeLane  Lane = "compute"
	TransferLane Lane = "transfer"
	HostLane     Lane = "host"
)

// Span is one piece of work: a step, a batch of copies, or something that the host did.
type Span struct {
	Lane  Lane
	Name  string
	Label string // see [Recorder.Label]
	// Members are the operations that were fused into a step, if they are several.
	Members string `json:",omitempty"`
	// Kernel is the one that a step dispatched, or nil.
	Kernel *Kernel `json:"-"`
	// Start counts from that of the profile.
	Start, Duration time.Duration
}

// KernelTime adds up the steps of one kernel.
type KernelTime struct {
	Name           string
	Steps          int
	Total, Longest time.Duration
}

// Profile is what a [Profiler] saw. Printed, it is a table by kernel.
type Profile struct {
	Kernels []KernelTime // the most time first
	Spans   []Span       // by their start
	// Dropped counts the spans after the first million, which only Kernels includes.
	Dropped int
}

func (p *Profile) add(s Span) {
	if len(p.Spans) < maxSpans {
		p.Spans = append(p.Spans, s)
	} else {
		p.Dropped++
	}
}

func (p *Profile) finish(totals map[string]*KernelTime, deviceOffset time.Duration) {
	for i := range p.Spans {
		if p.Spans[i].Lane == ComputeLane {
			p.Spans[i].Start += deviceOffset
		}
	}
	slices.SortStableFunc(p.Spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	for _, total := range totals {
		p.Kernels = append(p.Kernels, *total)
	}
	slices.SortFunc(p.Kernels, func(a, b KernelTime) int { return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Name, b.Name)) })
}

// String returns the table.
func (p *Profile) String() string {
	if p == nil {
		return "no profile"
	}
	var all time.Duration
	for _, k := range p.Kernels {
		all += k.Total
	}
	rows := []string{"kernel\tsteps\ttotal ms\tshare\tmean µs\tlongest µs\n"}
	for _, k := range p.Kernels {
		rows = append(rows, fmt.Sprintf("%s\t%d\t%.3f\t%.1f%%\t%.1f\t%.1f\n", k.Name, k.Steps, microseconds(k.Total)/1000,
			100*float64(k.Total)/float64(max(all, 1)), microseconds(k.Total)/float64(k.Steps), microseconds(k.Longest)))
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(table, strings.Join(rows, "")) // a Builder never fails
	_ = table.Flush()
	return text.String()
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// traceEvent is one of Chrome's trace event format.
type traceEvent struct {
	Name     string            `json:"name"`
	Phase    string            `json:"ph"`
	Process  int               `json:"pid"`
	Thread   int               `json:"tid"`
	Start    float64           `json:"ts"`
	Duration float64           `json:"dur"`
	Args     map[string]string `json:"args,omitempty"`
}

// WriteTrace writes the spans as JSON in the trace event format, which ui.perfetto.dev opens.
func (p *Profile) WriteTrace(w io.Writer) error {
	if p == nil || w == nil {
		return errors.New("pipeline: a trace needs a profile and a writer")
	}
	// A buffered writer keeps its first error for Flush.
	out, separator := bufio.NewWriter(w), ""
	_, _ = fmt.Fprintf(out, `{"displayTimeUnit":"ns","otherData":{"scoria_trace_version":1,"dropped_spans":%d},"traceEvents":[`+"\n", p.Dropped)
	emit := func(e traceEvent) {
		text, _ := json.Marshal(e)
		_, _ = fmt.Fprintf(out, "%s%s", separator, text)
		separator = ",\n"
	}
	// Spans of one track may not overlap, so a lane has as many tracks as it needs.
	type track struct {
		lane Lane
		end  time.Duration
	}
	var tracks []track
	for _, s := range p.Spans {
		i := slices.IndexFunc(tracks, func(t track) bool { return t.lane == s.Lane && t.end <= s.Start })
		if i < 0 {
			i, tracks = len(tracks), append(tracks, track{lane: s.Lane})
			emit(traceEvent{Name: "thread_name", Phase: "M", Process: 1, Thread: i + 1, Args: map[string]string{"name": string(s.Lane)}})
		}
		tracks[i].end = s.Start + s.Duration
		e := traceEvent{Name: s.Name, Phase: "X", Process: 1, Thread: i + 1, Start: microseconds(s.Start), Duration: microseconds(s.Duration)}
		if s.Label != "" || s.Members != "" {
			e.Args = map[string]string{"label": s.Label, "members": s.Members}
			maps.DeleteFunc(e.Args, func(_, text string) bool { return text == "" })
		}
		emit(e)
	}
	_, _ = out.WriteString("\n]}\n")
	return out.Flush()
}

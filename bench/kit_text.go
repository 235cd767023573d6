package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/scoria-gpu/scoria/vk"
)

func (r *report) summary() string {
	parts, tests, bars := map[status]int{}, map[status]int{}, map[string]int{}
	for _, p := range r.Parts {
		parts[p.Status]++
		for _, s := range p.Tests {
			tests[s]++
		}
	}
	for _, b := range r.bars() {
		bars[b.Verdict]++
	}
	var text strings.Builder
	d := r.Device
	if d.Name == "" {
		text.WriteString("device    none could be opened\n")
	} else {
		fmt.Fprintf(&text, "device    %s, %s, %s, architecture %s\n", d.Name, d.Type, d.Driver, cmp.Or(d.Architecture, "unknown"))
	}
	if d.Type == vk.Software {
		text.WriteString("          This driver runs on the CPU, so its figures say nothing of a GPU.\n")
	}
	fmt.Fprintf(&text, "revision  %s\n", r.Revision)
	fmt.Fprintf(&text, "parts     %d passed, %d failed, %d to go\n", parts[passed], parts[failed], parts[pending]+parts[running])
	fmt.Fprintf(&text, "tests     %d passed, %d failed, %d skipped\n", tests[passed], tests[failed], tests[skipped])
	if slices.ContainsFunc(r.Parts, func(p *record) bool { return p.Unvalidated }) {
		text.WriteString("          Some ran without the validation layer.\n")
	}
	fmt.Fprintf(&text, "GPU bars  %d met, %d missed, %d unmeasured\n", bars[verdictNames[met]], bars[verdictNames[missed]], bars[verdictNames[unmeasured]])
	fmt.Fprintf(&text, "tuning    %d tried, %d with a new winner\n", len(r.tunings()), len(r.winners()))
	return text.String()
}

// text leaves out the sections that have nothing to say.
func (r *report) text() string {
	text := r.summary()
	section := func(title string, write func(io.Writer) error) {
		var body strings.Builder
		if _ = write(&body); body.Len() > 0 { // a builder does not fail
			text += fmt.Sprintf("\n== %s\n\n%s", title, &body)
		}
	}
	section("Failures", r.writeFailures)
	section("GPU bars", r.writeBars)
	if c := r.comparison(); len(c.Rows) > 0 {
		section("Comparison", c.writeTable)
	}
	section("Tuning", r.writeTunings)
	for _, p := range r.Parts {
		if p.Output != "" {
			text += fmt.Sprintf("\n== %s\n\n%s\n", p.Name, strings.TrimSpace(p.Output))
		}
	}
	section("Parts", r.writeParts)
	return text
}

func (r *report) writeFailures(out io.Writer) error {
	var text strings.Builder
	add := func(title, detail string) {
		fmt.Fprintf(&text, "%s\n    %s\n", title, strings.ReplaceAll(detail, "\n", "\n    "))
	}
	for _, p := range r.Parts {
		if p.Status == failed {
			add(p.Name, p.Error)
		}
		for _, test := range slices.Sorted(maps.Keys(p.FailedTests)) {
			add(p.Name+" "+test, p.FailedTests[test])
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}

// writeColumns writes nothing if there are no lines.
func writeColumns(out io.Writer, head string, lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := fmt.Fprintf(table, "%s\n%s\n", head, strings.Join(lines, "\n")); err != nil {
		return err
	}
	return table.Flush()
}

func (r *report) writeBars(out io.Writer) error {
	var lines []string
	for _, b := range r.bars() {
		ratio := "-"
		if b.Ratio > 0 {
			ratio = fmt.Sprintf("%.2f", b.Ratio)
		}
		lines = append(lines, fmt.Sprintf("%s\t%s\t%g × %s\t%s\t%s", b.Case, cmp.Or(b.Size, "-"), b.Least, b.Peer, ratio, b.Verdict))
	}
	return writeColumns(out, "case\tsize\tbar\tratio\tverdict", lines)
}

func (r *report) writeTunings(out io.Writer) error {
	var lines []string
	for _, t := range r.tunings() {
		winner := "the default\t-"
		if t.Winner.Kernel != t.Default.Kernel {
			winner = fmt.Sprintf("%s\t%.2f", t.Winner.Kernel, t.Default.Seconds/t.Winner.Seconds)
		}
		lines = append(lines, fmt.Sprintf("%s\t%s\t%d\t%s\t%s", t.Family, t.Class, t.Tried, t.Default.Kernel, winner))
	}
	return writeColumns(out, "family\tclass\ttried\tdefault\twinner\tspeed-up", lines)
}

func (r *report) writeParts(out io.Writer) error {
	var lines []string
	for _, p := range r.Parts {
		lines = append(lines, fmt.Sprintf("%s\t%s\t%.0f", p.Name, p.Status, p.Seconds))
	}
	return writeColumns(out, "part\tstatus\tseconds", lines)
}

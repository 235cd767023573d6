package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/scoria-gpu/scoria/internal/files/atomicfile"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/timing/benchmark"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/vk"
)

const reportVersion, reportFile = 1, "report.json"

// report is all that the kit has found on one device, and all that it needs to go on.
type report struct {
	Version  int     `json:"version"`
	Revision string  `json:"revision"`
	Device   vk.Info `json:"device"`
	// Bars and Winners follow from the parts.
	Bars    []judgedBar       `json:"bars"`
	Winners map[string]string `json:"winners"`
	Parts   []*record         `json:"parts"`
}

type status string

const (
	pending status = "pending"
	running status = "running"
	passed  status = "passed"
	failed  status = "failed"
	skipped status = "skipped" // only a test
)

// record is what one part has found.
type record struct {
	Name    string  `json:"name"`
	Status  status  `json:"status"`
	Seconds float64 `json:"seconds,omitempty"`
	// CutAfter is the time in which its last attempt got nowhere.
	CutAfter float64 `json:"cut_after_seconds,omitempty"`
	Driver   string  `json:"driver,omitempty"`
	Error    string  `json:"error,omitempty"`
	Output   string  `json:"output,omitempty"`

	Tests map[string]status `json:"tests,omitempty"`
	// FailedTests has what each printed.
	FailedTests map[string]string `json:"failed_tests,omitempty"`
	Unvalidated bool              `json:"unvalidated,omitempty"`
	Rows        []*row            `json:"rows,omitempty"`
	PyTorch     string            `json:"pytorch,omitempty"`
	Tunings     []ops.Tuning      `json:"tunings,omitempty"`
}

func (r *record) hasFailed() bool { return r.Status == failed || len(r.FailedTests) > 0 }

type judgedBar struct {
	Case    string  `json:"case"`
	Size    string  `json:"size,omitempty"`
	Peer    peer    `json:"peer"`
	Least   float64 `json:"least"`
	Ratio   float64 `json:"ratio,omitempty"`
	Verdict string  `json:"verdict"`
}

var verdictNames = map[verdict]string{met: "met", missed: "missed", unmeasured: "unmeasured"}

func readReport(path string) (*report, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var r report
	err = json.Unmarshal(text, &r)
	switch {
	case r.Version > reportVersion:
		return nil, fmt.Errorf("%s is a report of version %d, and this program reads version %d", path, r.Version, reportVersion)
	case err != nil:
		return nil, fmt.Errorf("%s is no report of the kit: %w", path, err)
	case r.Version != reportVersion || slices.ContainsFunc(r.Parts, func(p *record) bool { return p == nil || slices.Contains(p.Rows, nil) }):
		return nil, fmt.Errorf("%s is no report of the kit", path)
	}
	return &r, nil
}

func (r *report) part(name string) *record {
	if i := slices.IndexFunc(r.Parts, func(p *record) bool { return p.Name == name }); i >= 0 {
		return r.Parts[i]
	}
	return nil
}

// plan gives every part a record, so that the report also says what has not run.
func (r *report) plan(parts []part) {
	for _, p := range parts {
		if r.part(p.name) == nil {
			r.Parts = append(r.Parts, &record{Name: p.name, Status: pending})
		}
	}
}

func (r *report) comparison() comparison {
	c := comparison{Device: r.Device}
	for _, p := range r.Parts {
		if c.Rows = append(c.Rows, p.Rows...); p.PyTorch != "" {
			c.PyTorch = p.PyTorch
		}
	}
	c.relateConvolutions()
	return c
}

// barredRows has an empty row for all that has a bar on a GPU.
func barredRows() (rows []*row) {
	add := func(p benchmark.Problem) { rows = append(rows, &row{Result: benchmark.Result{Problem: p}}) }
	for _, name := range slices.Sorted(maps.Keys(gpuBars)) {
		add(benchmark.Problem{Name: name})
	}
	for _, m := range barredModels {
		for _, phase := range []string{"prompt", "generation"} {
			add(benchmark.Problem{Name: modelFile(m) + " " + phase, Operation: phase, WeightBytes: m.WeightBytes()})
		}
	}
	return rows
}

// bars judges every bar of a GPU. What a software driver measures counts for none of them.
func (r *report) bars() (all []judgedBar) {
	measured, gpu := r.comparison().Rows, vk.Info{Type: vk.Discrete}
	for _, wanted := range barredRows() {
		if i := slices.IndexFunc(measured, func(m *row) bool { return m.Name == wanted.Name }); i >= 0 && r.Device.Type != vk.Software {
			wanted = measured[i]
		}
		for _, b := range barsOf(gpu, wanted) {
			all = append(all, judgedBar{wanted.Name, wanted.Size, b.peer, b.ratio, wanted.ratio(b.peer), verdictNames[b.judge(wanted)]})
		}
	}
	return all
}

// tunings has one for each class, from the first case that is of it, as in scoria tune. A part that failed gives none.
func (r *report) tunings() (all []ops.Tuning) {
	seen := map[string]bool{}
	for _, p := range r.Parts {
		for _, t := range p.Tunings {
			key := catalog.Key(t.Family, t.Class)
			if !seen[key] && p.Status == passed {
				all = append(all, t)
			}
			seen[key] = true
		}
	}
	return all
}

func (r *report) winners() map[string]string {
	winners := map[string]string{}
	for _, t := range r.tunings() {
		if t.Winner.Kernel != t.Default.Kernel {
			winners[catalog.Key(t.Family, t.Class)] = t.Winner.Kernel
		}
	}
	return winners
}

func (r *report) save(folder string) error {
	r.Bars, r.Winners = r.bars(), r.winners()
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	err := errors.Join(writeJSON(filepath.Join(folder, reportFile), r), writeFile(filepath.Join(folder, "report.txt"), r.text()))
	if c := r.comparison(); len(c.Rows) > 0 {
		err = errors.Join(err, writeFile(filepath.Join(folder, "comparison.svg"), c.chart()))
	}
	return err
}

func writeJSON[T any](path string, value T) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return writeFile(path, string(text)+"\n")
}

func writeFile(path, text string) error {
	file, err := atomicfile.Create(path)
	if err != nil {
		return err
	}
	if _, err := file.Write([]byte(text)); err != nil {
		return err
	}
	return file.Commit()
}

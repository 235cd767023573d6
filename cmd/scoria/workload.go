package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/memory"
)

// workload is a computation that runs under one strategy, or under each in turn.
type workload struct {
	run func(*scoria.Device) (report, error)
	// warmUp is a small run that fills the driver's shader cache, or the first strategy would pay for all.
	warmUp func(*scoria.Device) error
	// workBytes is about what the run takes when all of it, the data too, is resident.
	dataBytes, workBytes int64
}

// refusal stands for the report of a strategy under which the work does not fit.
type refusal struct {
	Strategy memory.Strategy `json:"strategy"`
	Error    string          `json:"error"`
}

// perform runs a workload as --strategy says, and prints the result.
func (j *job) perform(w workload) error {
	if j.device.strategy.all {
		return j.compare(w)
	}
	r, err := j.runUnder(j.device.strategy.Strategy, w)
	if err != nil {
		return err
	}
	rows := r.heading()
	for _, f := range r.figures() {
		rows = append(rows, []string{f.name, f.value})
	}
	if err := j.print(r, append(rows, r.shares()...)); err != nil || j.asJSON {
		return err
	}
	return r.writeDetails(j.stdout)
}

func (j *job) runUnder(strategy memory.Strategy, w workload) (r report, err error) {
	err = j.onDevice(strategy, func(device *scoria.Device) (err error) {
		r, err = w.run(device)
		return err
	})
	return r, err
}

func (j *job) print(value any, table [][]string) error {
	if j.asJSON {
		return writeJSON(j.stdout, value)
	}
	return writeTable(j.stdout, table)
}

// compare runs every strategy. One that cannot fit is a row of the result, unless none can.
func (j *job) compare(w workload) error {
	_ = j.onDevice(memory.Adaptive, w.warmUp) // the real runs meet any error again
	var outcomes []any
	var first report
	var firstErr error
	for _, strategy := range j.device.allStrategies(w.dataBytes, w.workBytes) {
		r, err := j.runUnder(strategy, w)
		if _, full := errors.AsType[*memory.OutOfMemoryError](err); full {
			if outcomes = append(outcomes, refusal{strategy, oneLine(err.Error())}); firstErr == nil {
				firstErr = err
			}
		} else if err != nil {
			return err
		} else if outcomes = append(outcomes, r); first == nil {
			first = r
		}
	}
	if first == nil {
		return firstErr
	}
	return j.print(outcomes, comparison(first, outcomes))
}

func comparison(first report, outcomes []any) [][]string {
	cells := func(r report, cell func(figure) string) (row []string) {
		for _, f := range r.figures() {
			row = append(row, cell(f))
		}
		return row
	}
	names := cells(first, func(f figure) string { return f.name })
	rows, reasons := append(first.heading(), nil, names), [][]string{nil}
	for _, outcome := range outcomes {
		switch o := outcome.(type) {
		case report:
			rows = append(rows, cells(o, func(f figure) string { return f.value }))
		case refusal:
			blanks := slices.Repeat([]string{"-"}, len(names)-2)
			rows = append(rows, slices.Concat([]string{o.Strategy.String()}, blanks, []string{"does not fit"}))
			reasons = append(reasons, []string{fmt.Sprintf("%v: %s", o.Strategy, o.Error)})
		}
	}
	if len(reasons) > 1 {
		rows = append(rows, reasons...)
	}
	return rows
}

// noteSmallChunks says so if the budget overruled Streaming's chunk.
func (j *job) noteSmallChunks(device *scoria.Device, data cluster.Data, chunkRows int64) {
	strategy, budget, rowBytes := device.Memory().Strategy(), device.Memory().Stats().Budget, 4*int64(data.Columns)
	if strategy == memory.Streaming(strategy.Size()) && min(strategy.Size(), data.Rows*rowBytes) > budget {
		j.note("the budget of %s is too small for one chunk of %s, so chunks of %s were used",
			units.Format(budget), units.Format(strategy.Size()), units.Format(chunkRows*rowBytes))
	}
}

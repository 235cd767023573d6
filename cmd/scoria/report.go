package main

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/internal/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/vk"
)

type memoryReport struct {
	PeakDeviceBytes   int64 `json:"peak_device_bytes"`
	UploadedBytes     int64 `json:"uploaded_bytes"`
	DownloadedBytes   int64 `json:"downloaded_bytes"`
	StagedBytes       int64 `json:"staged_bytes"`
	DriverAllocations int64 `json:"driver_allocations"`
}

type kmeansReport struct {
	Rows       int64           `json:"rows"`
	Columns    int             `json:"columns"`
	Iterations int             `json:"iterations"`
	Converged  bool            `json:"converged"`
	Inertia    float64         `json:"inertia"`
	Seconds    float64         `json:"seconds"`
	Precision  string          `json:"precision"`
	Device     string          `json:"device"`
	DeviceType vk.DeviceType   `json:"device_type"`
	Strategy   memory.Strategy `json:"strategy"`
	Memory     memoryReport    `json:"memory"`
	Counts     []int64         `json:"counts"`
	Centroids  [][]float64     `json:"centroids"`
}

// outcome is one strategy's report, or why it has none.
type outcome struct {
	Strategy memory.Strategy `json:"strategy"`
	Error    string          `json:"error,omitempty"`
	*kmeansReport
}

func newKMeansReport(device *scoria.Device, data cluster.Data, result *cluster.Result, elapsed time.Duration) *kmeansReport {
	s := device.Memory().Stats()
	return &kmeansReport{
		Rows: data.Rows, Columns: data.Columns, Iterations: result.Iterations, Converged: result.Converged,
		Inertia: result.Inertia, Seconds: elapsed.Seconds(), Precision: result.Precision.String(),
		Device: device.Info().Name, DeviceType: device.Info().Type, Strategy: device.Memory().Strategy(),
		Memory: memoryReport{s.PeakDeviceBytes, s.UploadedBytes, s.DownloadedBytes, s.StagedBytes, s.DriverAllocations},
		Counts: result.Counts, Centroids: slices.Collect(slices.Chunk(result.Centroids, data.Columns)),
	}
}

func (r *kmeansReport) heading() [][]string {
	ending := "converged"
	if !r.Converged {
		ending = "not converged"
	}
	return [][]string{
		{"data", fmt.Sprintf("%d rows, %d columns", r.Rows, r.Columns)},
		{"device", fmt.Sprintf("%s, %s, %s", r.Device, r.DeviceType, r.Precision)},
		{"clusters", fmt.Sprintf("%d, of %d to %d rows", len(r.Counts), slices.Min(r.Counts), slices.Max(r.Counts))},
		{"iterations", fmt.Sprintf("%d, %s", r.Iterations, ending)},
	}
}

var figureNames = []string{"strategy", "time", "peak", "uploaded", "downloaded", "staged", "allocations", "inertia"}

func (r *kmeansReport) figures() []string {
	m := r.Memory
	return []string{
		r.Strategy.String(), fmt.Sprintf("%.2f s", r.Seconds), units.Format(m.PeakDeviceBytes), units.Format(m.UploadedBytes),
		units.Format(m.DownloadedBytes), units.Format(m.StagedBytes), fmt.Sprint(m.DriverAllocations), fmt.Sprintf("%.7g", r.Inertia),
	}
}

func (r *kmeansReport) write(out io.Writer) error {
	rows := r.heading()
	for i, figure := range r.figures() {
		rows = append(rows, []string{figureNames[i], figure})
	}
	return writeTable(out, rows)
}

// writeComparison needs at least one outcome with a report.
func writeComparison(out io.Writer, outcomes []outcome) error {
	first := outcomes[slices.IndexFunc(outcomes, func(o outcome) bool { return o.kmeansReport != nil })]
	rows, refusals := append(first.heading(), nil, figureNames), [][]string{nil}
	for _, o := range outcomes {
		if o.kmeansReport != nil {
			rows = append(rows, o.figures())
			continue
		}
		blanks := slices.Repeat([]string{"-"}, len(figureNames)-2)
		rows = append(rows, slices.Concat([]string{o.Strategy.String()}, blanks, []string{"does not fit"}))
		refusals = append(refusals, []string{fmt.Sprintf("%v: %s", o.Strategy, o.Error)})
	}
	if len(refusals) > 1 {
		rows = append(rows, refusals...)
	}
	return writeTable(out, rows)
}

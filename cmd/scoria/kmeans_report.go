package main

import (
	"bufio"
	"fmt"
	"io"
	"slices"

	"github.com/scoria-gpu/scoria/cluster"
)

type kmeansReport struct {
	Rows       int64   `json:"rows"`
	Columns    int     `json:"columns"`
	K          int     `json:"k"`
	Iterations int     `json:"iterations"`
	Converged  bool    `json:"converged"`
	Inertia    float64 `json:"inertia"`
	Precision  string  `json:"precision"`
	Spherical  bool    `json:"spherical"`
	Starts     int     `json:"starts"`
	runReport
	Counts    []int64     `json:"counts"`
	Centroids [][]float64 `json:"centroids"`
	// Labels are those of --assign that go to no file.
	Labels []uint32 `json:"labels,omitempty"`
}

func newKMeansReport(run runReport, data cluster.Data, o cluster.KMeansOptions, result *cluster.Clustering) *kmeansReport {
	return &kmeansReport{
		Rows: data.Rows, Columns: data.Columns, K: len(result.Counts), Iterations: result.Iterations, Converged: result.Converged,
		Inertia: result.Inertia, Precision: result.Precision.String(), Spherical: o.Spherical, Starts: o.Starts, runReport: run,
		Counts: result.Counts, Centroids: slices.Collect(slices.Chunk(result.Centroids, data.Columns)),
	}
}

func (r *kmeansReport) heading() [][]string {
	ending := "converged"
	if !r.Converged {
		ending = "not converged"
	}
	if r.Starts > 1 {
		ending += fmt.Sprintf(", in the best of %d starts", r.Starts)
	}
	kind := ""
	if r.Spherical {
		kind = " spherical"
	}
	return [][]string{
		{"data", fmt.Sprintf("%d rows, %d columns", r.Rows, r.Columns)},
		{"device", fmt.Sprintf("%s, %s, %s", r.Device, r.DeviceType, r.Precision)},
		{"clusters", fmt.Sprintf("%d%s, of %d to %d rows", r.K, kind, slices.Min(r.Counts), slices.Max(r.Counts))},
		{"iterations", fmt.Sprintf("%d, %s", r.Iterations, ending)},
	}
}

func (r *kmeansReport) figures() []figure {
	return append(r.runReport.figures(), figure{"inertia", fmt.Sprintf("%.7g", r.Inertia)})
}

func (r *kmeansReport) writeDetails(out io.Writer) error {
	if r.Labels == nil {
		return nil
	}
	width := max(len("row"), len(fmt.Sprint(r.Rows-1)))
	table := bufio.NewWriter(out) // keeps its first error for Flush
	_, _ = fmt.Fprintf(table, "\n%*s  cluster\n", width, "row")
	for row, label := range r.Labels {
		_, _ = fmt.Fprintf(table, "%*d  %d\n", width, row, label)
	}
	return table.Flush()
}

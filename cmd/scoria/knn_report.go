package main

import (
	"bufio"
	"fmt"
	"io"
	"slices"

	"github.com/scoria-gpu/scoria/cluster"
)

type knnReport struct {
	Rows    int64  `json:"rows"`
	Columns int    `json:"columns"`
	Queries int64  `json:"queries"`
	K       int    `json:"k"`
	Metric  string `json:"metric"`
	runReport
	MeanDistance float64     `json:"mean_distance"`
	Indices      [][]int64   `json:"indices,omitempty"`
	Distances    [][]float64 `json:"distances,omitempty"`
}

func (r *knnReport) add(n cluster.Neighbours, keepIndices, keepDistances bool) {
	for _, d := range n.Distances {
		r.MeanDistance += d / (float64(r.Queries) * float64(r.K))
	}
	if keepIndices {
		r.Indices = slices.AppendSeq(r.Indices, slices.Chunk(slices.Clone(n.Indices), n.K))
	}
	if keepDistances {
		r.Distances = slices.AppendSeq(r.Distances, slices.Chunk(slices.Clone(n.Distances), n.K))
	}
}

func (r *knnReport) heading() [][]string {
	return [][]string{
		{"data", fmt.Sprintf("%d rows, %d columns", r.Rows, r.Columns)},
		{"device", fmt.Sprintf("%s, %s", r.Device, r.DeviceType)},
		{"queries", fmt.Sprint(r.Queries)},
		{"neighbours", fmt.Sprintf("%d, %s", r.K, r.Metric)},
	}
}

func (r *knnReport) measure() string {
	if r.Metric == cluster.InnerProduct.String() {
		return "product"
	}
	return "distance"
}

func (r *knnReport) figures() []figure {
	return append(r.runReport.figures(), figure{"mean " + r.measure(), fmt.Sprintf("%.7g", r.MeanDistance)})
}

// writeDetails gives each neighbour a line. The widths are known ahead, so the table is never held.
func (r *knnReport) writeDetails(out io.Writer) error {
	if r.Indices == nil {
		return nil
	}
	width := func(title string, most int64) int { return max(len(title), len(fmt.Sprint(most))) }
	format := fmt.Sprintf("%%%dv  %%%dv  %%%dv  ", width("query", r.Queries-1), width("rank", int64(r.K)), width("row", r.Rows-1))
	table := bufio.NewWriter(out) // keeps its first error for Flush
	_, _ = fmt.Fprintf(table, "\n"+format+"%s\n", "query", "rank", "row", r.measure())
	for query, rows := range r.Indices {
		for i, row := range rows {
			_, _ = fmt.Fprintf(table, format+"%.7g\n", query, i+1, row, r.Distances[query][i])
		}
	}
	return table.Flush()
}

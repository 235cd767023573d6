package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/files/matrixfile"
)

// knnJob is one use of the command: its flags, then what they open.
type knnJob struct {
	job
	k                          int
	metric                     cluster.Metric
	input, queryInput          inputFlags
	indicesPath, distancesPath string

	dataName      string
	paths         []string // of all files, as errors name them
	data, queries cluster.Data
	origin        []float64
}

func knnCommand() *cobra.Command {
	var j knnJob
	command := &cobra.Command{
		Use:   "knn DATA QUERIES -k N",
		Short: "Find the nearest rows of one file for each row of another, exactly",
		Long: "Find the nearest rows of one file for each row of another, exactly.\n" +
			"DATA may be several files, and QUERIES a pattern in quotes. Either may be - for standard input.\n" +
			"If the files have the same extension, each --query flag defaults to that for DATA.",
		Example: "  scoria knn vectors.npy queries.npy -k 10 --metric cosine --indices nearest.npy",
		Args:    takesFilesFrom(2, "a data file and a file of queries"),
	}
	flags := command.Flags()
	flags.IntVarP(&j.k, "neighbours", "k", 0, "find `N` neighbours of each query")
	flags.Var(&j.metric, "metric", "the `METRIC`: euclidean, sqeuclidean, manhattan, cosine, chebyshev, hamming, minkowski:P, or inner_product, largest first")
	flags.StringVar(&j.indicesPath, "indices", "", "write each query's rows to `OUT` (.npy, .csv, .tsv, .txt)")
	flags.StringVar(&j.distancesPath, "distances", "", "write their distances to `OUT` (.npy, .fvecs, .csv, .tsv, .txt)")
	j.input.addTo(command, "", "DATA")
	j.queryInput.addTo(command, "query-", "QUERIES")
	j.attachShared(command, func(ctx context.Context, args []string) error {
		data, queries := expand(args[:len(args)-1]...), expand(args[len(args)-1])
		if matrixfile.Extension(data[0]) == matrixfile.Extension(queries[0]) {
			j.queryInput.inherit(j.input, flags.Changed)
		}
		return j.run(ctx, data, queries)
	})
	return command
}

func (j *knnJob) run(ctx context.Context, dataPaths, queryPaths []string) (err error) {
	if j.k < 1 {
		return errors.New("give the number of neighbours, at least 1, with -k")
	}
	inputs := slices.Concat(dataPaths, queryPaths)
	outputs := []outputFlag{{"indices", j.indicesPath}, {"distances", j.distancesPath}, {"trace", j.trace}}
	if err := cmp.Or(checkOneStandardInput(inputs), checkOutputs(inputs, outputs...)); err != nil {
		return err
	}
	data, err := j.openMatrix(ctx, dataPaths, j.input)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, data.Close()) }()
	queries, err := j.openMatrix(ctx, queryPaths, j.queryInput)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, queries.Close()) }()
	if err := queries.MatchColumns(data); err != nil {
		return err
	}
	j.data, j.queries, j.origin = dataOf(data), dataOf(queries), data.Origin()
	j.dataName, j.paths = data.Name(), slices.Concat(data.Paths(), queries.Paths(), []string{j.indicesPath, j.distancesPath})
	if j.metric == cluster.InnerProduct { // whose queries need not be near the data, and would lose their digits to its origin
		clear(j.origin)
		j.data.Source = data.Plain()
	}
	j.queries.Source = queries.RelativeTo(j.origin)

	dataBytes := 4 * data.Rows() * int64(data.Columns())
	return j.perform(workload{
		run:       func(device *scoria.Device) (report, error) { return j.search(ctx, device) },
		warmUp:    func(*scoria.Device) error { return j.warmUp(ctx) },
		dataBytes: dataBytes,
		// Beside the data, a search uses what there is.
		workBytes: dataBytes + min(16*dataBytes, 256*units.MiB),
	})
}

func (j *knnJob) warmUp(ctx context.Context) (err error) {
	data, queries := j.data, j.queries
	data.Rows, queries.Rows = 1, min(queries.Rows, 64)
	for _, device := range j.group.Devices() {
		_, failed := cluster.Nearest(ctx, device, data, queries, 1, j.metric)
		err = errors.Join(err, failed)
	}
	return err
}

// search holds only the results that will be printed.
func (j *knnJob) search(ctx context.Context, device *scoria.Device) (_ report, err error) {
	indices := addMatrix[int64](&j.outputs, j.indicesPath, j.queries.Rows, j.k)
	distances := addMatrix[float64](&j.outputs, j.distancesPath, j.queries.Rows, j.k)
	if j.outputs.err != nil {
		return nil, j.outputs.err
	}

	start, label := clock.Now(), fmt.Sprintf("%v: searching", device.Memory().Strategy())
	const steps = 1000
	index, err := cluster.NewIndex(nil, j.data, cluster.IndexOptions{
		Group: j.group, Metric: j.metric, Origin: j.origin, Progress: func(done float64) { j.progress.show(label, int64(done*steps), steps) },
	})
	if err != nil {
		return nil, about(err, j.dataName, j.paths...)
	}
	defer func() { err = errors.Join(err, index.Close()) }()
	r := &knnReport{Rows: j.data.Rows, Columns: j.data.Columns, Queries: j.queries.Rows, K: j.k, Metric: j.metric.String()}
	printsTable := j.indicesPath == "" && j.distancesPath == "" && !j.device.strategy.all
	err = index.Search(ctx, j.queries, j.k, func(n cluster.Neighbours) error {
		r.add(n, printsTable || j.asJSON && j.indicesPath == "", printsTable || j.asJSON && j.distancesPath == "")
		return errors.Join(indices.Append(n.Indices), distances.Append(n.Distances))
	})
	if err != nil {
		return nil, about(err, j.dataName, j.paths...)
	}
	r.runReport = j.runReport(start)
	j.noteSmallChunks(device, j.data, index.ChunkRows())
	return r, nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/internal/matrixfile"
	"github.com/scoria-gpu/scoria/internal/units"
)

// knnJob is one use of the command: its flags, then what they open.
type knnJob struct {
	job
	k                          int
	metric                     cluster.Metric
	input, queryInput          matrixfile.Options
	indicesPath, distancesPath string

	paths         []string
	data, queries cluster.Data
	origin        []float64
	hasWritten    bool
}

func knnCommand() *cobra.Command {
	var j knnJob
	command := &cobra.Command{
		Use:     "knn DATA QUERIES -k N",
		Short:   "Find the nearest rows of one file for each row of another, exactly",
		Example: "  scoria knn vectors.npy queries.npy -k 10 --metric cosine --indices nearest.npy",
		Args:    takesFiles(2, "a data file and a file of queries"),
	}
	flags := command.Flags()
	flags.IntVarP(&j.k, "neighbours", "k", 0, "number of neighbours")
	flags.Var(&j.metric, "metric", "euclidean, sqeuclidean, manhattan, cosine, chebyshev, hamming or minkowski:P")
	flags.StringVar(&j.indicesPath, "indices", "", "write each query's rows to `OUT` (.npy, .csv, .tsv, .txt)")
	flags.StringVar(&j.distancesPath, "distances", "", "write their distances to `OUT` (.npy, .csv, .tsv, .txt)")
	addInputFlags(command, &j.input)
	flags.StringVar(&j.queryInput.Tensor, "query-tensor", "", "--tensor for the queries")
	flags.Var(&j.queryInput.Header, "query-header", "--header for the queries")
	flags.Var(&j.queryInput.Decimal, "query-decimal", "--decimal for the queries")
	flags.StringSliceVar(&j.queryInput.Ignore, "query-ignore", nil, "--ignore for the queries")
	j.attach(command, func(ctx context.Context, args []string) error {
		j.paths = args
		j.inheritInputFlags(flags.Changed)
		return j.run(ctx)
	})
	return command
}

// inheritInputFlags reads the queries as the data is read, if the files are of one kind and no flag says otherwise.
func (j *knnJob) inheritInputFlags(isGiven func(flag string) bool) {
	if !strings.EqualFold(filepath.Ext(j.paths[0]), filepath.Ext(j.paths[1])) {
		return
	}
	for flag, inherit := range map[string]func(){
		"query-tensor":  func() { j.queryInput.Tensor = j.input.Tensor },
		"query-header":  func() { j.queryInput.Header = j.input.Header },
		"query-decimal": func() { j.queryInput.Decimal = j.input.Decimal },
		"query-ignore":  func() { j.queryInput.Ignore = j.input.Ignore },
	} {
		if !isGiven(flag) {
			inherit()
		}
	}
}

func (j *knnJob) run(ctx context.Context) (err error) {
	if j.k < 1 {
		return errors.New("give the number of neighbours, at least 1, with -k")
	}
	if err := checkOutputs(j.paths, outputFlag{"indices", j.indicesPath}, outputFlag{"distances", j.distancesPath}); err != nil {
		return err
	}
	data, err := j.openMatrix(ctx, j.paths[0], j.input)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, data.Close()) }()
	queries, err := j.openMatrix(ctx, j.paths[1], j.queryInput)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, queries.Close()) }()
	if queries.Columns() != data.Columns() {
		return fmt.Errorf("%s: it has %d columns, but %s has %d", j.paths[1], queries.Columns(), j.paths[0], data.Columns())
	}
	j.data, j.queries, j.origin = dataOf(data), dataOf(queries), data.Origin()
	j.queries.Source = queries.RelativeTo(j.origin)

	dataBytes := 4 * data.Rows() * int64(data.Columns())
	return j.perform(workload{
		run:       func(device *scoria.Device) (report, error) { return j.search(ctx, device) },
		warmUp:    func(device *scoria.Device) error { return j.warmUp(ctx, device) },
		dataBytes: dataBytes,
		// Beside the data, a search uses what there is.
		workBytes: dataBytes + min(16*dataBytes, 256*units.MiB),
	})
}

func (j *knnJob) warmUp(ctx context.Context, device *scoria.Device) error {
	data, queries := j.data, j.queries
	data.Rows, queries.Rows = 1, min(queries.Rows, 64)
	_, err := cluster.Nearest(ctx, device, data, queries, 1, j.metric)
	return err
}

// search writes the output files if it is the first run to finish. It holds only the results that will be printed.
func (j *knnJob) search(ctx context.Context, device *scoria.Device) (_ report, err error) {
	var files outputFiles
	defer files.abort()
	var indices *matrixfile.Table[int64]
	var distances *matrixfile.Table[float64]
	if !j.hasWritten {
		indices = addOutput(&files, j.indicesPath, func(path string) (*matrixfile.Table[int64], error) {
			return matrixfile.CreateIntTable(path, j.queries.Rows, j.k)
		})
		distances = addOutput(&files, j.distancesPath, func(path string) (*matrixfile.Table[float64], error) {
			return matrixfile.CreateFloatTable(path, j.queries.Rows, j.k)
		})
	}
	if files.err != nil {
		return nil, files.err
	}

	start, label := time.Now(), fmt.Sprintf("%v: searching", device.Memory().Strategy())
	const steps = 1000
	index, err := cluster.NewIndex(device, j.data, cluster.IndexOptions{
		Metric: j.metric, Origin: j.origin, Progress: func(done float64) { j.progress.show(label, int64(done*steps), steps) },
	})
	if err != nil {
		return nil, about(err, j.paths...)
	}
	defer func() { err = errors.Join(err, index.Close()) }()
	r := &knnReport{Rows: j.data.Rows, Columns: j.data.Columns, Queries: j.queries.Rows, K: j.k, Metric: j.metric.String()}
	printsTable := j.indicesPath == "" && j.distancesPath == "" && !j.device.strategy.all
	err = index.Search(ctx, j.queries, j.k, func(n cluster.Neighbours) (err error) {
		r.add(n, printsTable || j.asJSON && j.indicesPath == "", printsTable || j.asJSON && j.distancesPath == "")
		if indices != nil {
			err = indices.Append(n.Indices)
		}
		if distances != nil && err == nil {
			err = distances.Append(n.Distances)
		}
		return err
	})
	if err != nil {
		return nil, about(err, j.paths...)
	}
	r.runReport = newRunReport(device, start)
	if indices != nil {
		err = indices.Commit()
	}
	if distances != nil && err == nil {
		err = distances.Commit()
	}
	j.hasWritten = true
	j.noteSmallChunks(device, j.data, index.ChunkRows())
	return r, err
}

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
	"github.com/scoria-gpu/scoria/memory"
)

// kmeansJob is one use of the command: its flags, then what they open.
type kmeansJob struct {
	job
	input, initInput                    inputFlags
	options                             cluster.KMeansOptions
	k                                   int
	initPath, labelsPath, centroidsPath string

	paths, initPaths []string
	matrix           *matrixfile.Matrix
}

func kmeansCommand() *cobra.Command {
	var job kmeansJob
	command := &cobra.Command{
		Use:   "kmeans FILE -k N",
		Short: "Cluster the rows of a .npy, .fvecs, .bvecs, safetensors, Parquet, CSV or TSV file",
		Long: "Cluster the rows of a .npy, .fvecs, .bvecs, safetensors, Parquet, CSV or TSV file, which may be compressed with gzip.\n" +
			"Several files are one matrix, and - is standard input.",
		Example: "  scoria kmeans vectors.npy -k 256 --strategy streaming:64MiB --budget 512MiB",
		Args:    takesFilesFrom(1, "one data file or more"),
	}
	flags := command.Flags()
	flags.IntVarP(&job.k, "clusters", "k", 0, "find `N` clusters (default: the rows of --init)")
	flags.StringVar(&job.initPath, "init", "", "`FILE` of starting centroids (default: k-means++)")
	flags.IntVar(&job.options.MaxIterations, "iters", 300, "at most `N` iterations; 0 only assigns")
	flags.Float64Var(&job.options.Tolerance, "tol", 1e-4, "stop when the centroids' squared moves add up to the part `T` of the data's variance")
	flags.Uint64Var(&job.options.Seed, "seed", 0, "the seed `N` of k-means++")
	flags.Var(&job.options.Precision, "precision", "the `TYPE` of the search: f32, or f16 on the matrix units")
	flags.StringVar(&job.labelsPath, "labels", "", "write each row's cluster to `OUT` (.npy, .csv, .tsv, .txt)")
	flags.StringVar(&job.centroidsPath, "centroids", "", "write the centroids to `OUT` (.npy, .fvecs, .csv, .tsv, .txt)")
	job.input.addTo(command, "", "the data")
	job.initInput.addTo(command, "init-", "--init")
	job.attach(command, job.run)
	return command
}

func (j *kmeansJob) run(ctx context.Context, args []string) (err error) {
	j.paths, j.initPaths = expand(args...), expand(j.initPath)
	switch o := &j.options; {
	case j.k < 0 || j.k == 0 && j.initPath == "":
		return errors.New("give the number of clusters, at least 1, with -k")
	case o.MaxIterations < 0:
		return fmt.Errorf("--iters is %d, and must be zero or more", o.MaxIterations)
	case o.MaxIterations == 0:
		o.MaxIterations = -1
	}
	labels, trace := outputFlag{"labels", j.labelsPath}, outputFlag{"trace", j.trace}
	if err := cmp.Or(
		checkOneStandardInput(slices.Concat(j.paths, j.initPaths)),
		checkOutputs(j.paths, labels, outputFlag{"centroids", j.centroidsPath}, trace),
		checkOutputs(j.initPaths, labels, trace), // the centroids may replace those that they started from
	); err != nil {
		return err
	}
	if j.matrix, err = j.openMatrix(ctx, j.paths, j.input); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, j.matrix.Close()) }()
	if err := j.readInit(ctx); err != nil {
		return err
	}
	rows, columns, k := j.matrix.Rows(), int64(j.matrix.Columns()), int64(j.k)
	data := 4 * rows * columns
	return j.perform(workload{
		run:       func(device *scoria.Device) (report, error) { return j.cluster(ctx, device) },
		warmUp:    func(device *scoria.Device) error { return j.warmUp(ctx, device) },
		dataBytes: data,
		// Beside the data: temporaries for a chunk of it, and some padded tables of centroids.
		workBytes: data + min(data/2+40*rows, 256*units.MiB) + 32*(k+128)*(columns+32),
	})
}

func (j *kmeansJob) readInit(ctx context.Context) (err error) {
	if j.initPath == "" {
		return nil
	}
	file, err := j.openMatrix(ctx, j.initPaths, j.initInput)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	o, mismatch := &j.options, file.MatchColumns(j.matrix)
	if j.k == 0 {
		j.k = int(file.Rows())
	}
	if file.Rows() != int64(j.k) || file.Columns() != j.matrix.Columns() {
		return fmt.Errorf("%s: it has %d rows of %d columns, but k is %d and the data has %d columns",
			file.Name(), file.Rows(), file.Columns(), j.k, j.matrix.Columns())
	}
	if mismatch != nil {
		return mismatch
	}
	o.Init, err = file.Float64s()
	shift(o.Init, j.matrix.Origin(), -1)
	return err
}

// shift moves points between the file's coordinates and those that the matrix is read in.
func shift(points, origin []float64, sign float64) {
	for i := range points {
		points[i] += sign * origin[i%len(origin)]
	}
}

func (j *kmeansJob) warmUp(ctx context.Context, device *scoria.Device) error {
	options, few := j.options, dataOf(j.matrix)
	options.MaxIterations, few.Rows = -1, min(int64(j.k), few.Rows)
	_, err := cluster.KMeans(ctx, device, few, j.k, options)
	return err
}

func (j *kmeansJob) cluster(ctx context.Context, device *scoria.Device) (report, error) {
	data, strategy := dataOf(j.matrix), device.Memory().Strategy()
	labels := addOutput(&j.outputs, j.labelsPath, func(path string) (*matrixfile.Writer[uint32], error) {
		return matrixfile.CreateVector[uint32](path, data.Rows)
	})
	centroids := addMatrix[float64](&j.outputs, j.centroidsPath, int64(j.k), data.Columns)
	if j.outputs.err != nil {
		return nil, j.outputs.err
	}

	options := j.options
	if labels != nil {
		options.Labels = labels.Append
	}
	options.Progress = func(p cluster.Progress) { j.progress.show(stageLabel(strategy, p, j.k), p.Rows, data.Rows) }
	start := clock.Now()
	result, err := cluster.KMeans(ctx, device, data, j.k, options)
	if err != nil {
		return nil, about(err, j.matrix.Name(), append(j.matrix.Paths(), j.labelsPath)...)
	}
	run := newRunReport(device, start)
	shift(result.Centroids, j.matrix.Origin(), 1)
	j.noteSurprises(device, data, result)
	return newKMeansReport(run, data, result), centroids.Append(result.Centroids)
}

func stageLabel(strategy memory.Strategy, p cluster.Progress, k int) string {
	switch p.Stage {
	case cluster.Seeding:
		return fmt.Sprintf("%v: seeding %d of %d", strategy, p.Step, k)
	case cluster.Iterating:
		return fmt.Sprintf("%v: iteration %d", strategy, p.Step)
	default:
		return fmt.Sprintf("%v: finishing", strategy)
	}
}

func (j *kmeansJob) noteSurprises(device *scoria.Device, data cluster.Data, result *cluster.Clustering) {
	if result.Precision != j.options.Precision {
		j.note("%s has no matrix units, so the search ran in %v", device.Info().Name, result.Precision)
	}
	if slices.Contains(result.Counts, 0) {
		j.note("some clusters are empty: the data may have fewer than %d distinct rows", j.k)
	}
	j.noteSmallChunks(device, data, result.ChunkRows)
}

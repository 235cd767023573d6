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
	// assigns says that initPath came from --assign.
	assigns bool

	paths, initPaths []string
	matrix           *matrixfile.Matrix
	// data is the matrix less its origin.
	data   cluster.Data
	origin []float64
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
	assignPath := flags.String("assign", "", "only give each row to the nearest of the centroids in `FILE`, which is read as for --init")
	flags.BoolVar(&job.options.Spherical, "spherical", false, "cluster by direction, as suits embeddings: rows and centroids have length 1")
	flags.IntVar(&job.options.Starts, "starts", 1, "run `N` times from other centroids, and keep the lowest inertia")
	flags.IntVar(&job.options.MaxIterations, "iters", 300, "at most `N` iterations; 0 only assigns")
	flags.Float64Var(&job.options.Tolerance, "tol", 1e-4, "stop when the centroids' squared moves add up to the part `T` of the data's variance")
	flags.Uint64Var(&job.options.Seed, "seed", 0, "the seed `N` of k-means++")
	flags.Var(&job.options.Precision, "precision", "the `TYPE` of the search: f32, or f16 on the matrix units")
	flags.StringVar(&job.labelsPath, "labels", "", "write each row's cluster to `OUT` (.npy, .csv, .tsv, .txt)")
	flags.StringVar(&job.centroidsPath, "centroids", "", "write the centroids to `OUT` (.npy, .fvecs, .csv, .tsv, .txt)")
	job.input.addTo(command, "", "the data")
	job.initInput.addTo(command, "init-", "--init")
	job.attachShared(command, func(ctx context.Context, args []string) error {
		if job.assigns = flags.Changed("assign"); job.assigns {
			if *assignPath == "" || slices.ContainsFunc([]string{"init", "iters", "starts"}, flags.Changed) {
				return errors.New("--assign takes a file of centroids and leaves them as they are, so it goes without --init, --iters and --starts")
			}
			job.initPath, job.options.MaxIterations = *assignPath, 0
		}
		return job.run(ctx, args)
	})
	return command
}

func (j *kmeansJob) run(ctx context.Context, args []string) (err error) {
	j.paths, j.initPaths = expand(args...), expand(j.initPath)
	switch o := &j.options; {
	case j.k < 0 || j.k == 0 && j.initPath == "":
		return errors.New("give the number of clusters, at least 1, with -k")
	case o.Starts < 1:
		return fmt.Errorf("--starts is %d, and must be at least 1", o.Starts)
	case o.Starts > 1 && j.initPath != "":
		return errors.New("--init gives a single start, so it goes without --starts")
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
	j.data, j.origin = dataOf(j.matrix), j.matrix.Origin()
	if j.options.Spherical { // directions are taken from zero
		clear(j.origin)
		j.data.Source = j.matrix.Plain()
	}
	shift(j.options.Init, j.origin, -1)
	rows, columns, k := j.matrix.Rows(), int64(j.matrix.Columns()), int64(j.k)
	data := 4 * rows * columns
	return j.perform(workload{
		run:       func(device *scoria.Device) (report, error) { return j.cluster(ctx, device) },
		warmUp:    func(*scoria.Device) error { return j.warmUp(ctx) },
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
	o := &j.options
	if o.MaxIterations < 0 && j.matrix.Columns() == 1 && file.Columns() > 1 {
		_ = j.matrix.MatchColumns(file) // which takes an array of shape (d,) for one row; a mismatch is named below
	}
	mismatch := file.MatchColumns(j.matrix)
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
	return err
}

// shift moves points between the file's coordinates and those that the matrix is read in.
func shift(points, origin []float64, sign float64) {
	for i := range points {
		points[i] += sign * origin[i%len(origin)]
	}
}

func (j *kmeansJob) warmUp(ctx context.Context) (err error) {
	options, few := j.options, j.data
	options.MaxIterations, options.Starts, few.Rows = -1, 1, min(int64(j.k), few.Rows)
	for _, device := range j.group.Devices() {
		_, failed := cluster.KMeans(ctx, device, few, j.k, options)
		err = errors.Join(err, failed)
	}
	return err
}

func (j *kmeansJob) cluster(ctx context.Context, device *scoria.Device) (report, error) {
	data, strategy := j.data, device.Memory().Strategy()
	labels := addOutput(&j.outputs, j.labelsPath, func(path string) (*matrixfile.Writer[uint32], error) {
		return matrixfile.CreateVector[uint32](path, data.Rows)
	})
	centroids := addMatrix[float64](&j.outputs, j.centroidsPath, int64(j.k), data.Columns)
	if j.outputs.err != nil {
		return nil, j.outputs.err
	}

	options := j.options
	var printed []uint32
	if options.Group = j.group; labels != nil {
		options.Labels = labels.Append
	} else if j.assigns {
		options.Labels = func(run []uint32) error {
			printed = append(printed, run...)
			return nil
		}
	}
	options.Progress = func(p cluster.Progress) { j.progress.show(j.stageLabel(strategy, p), p.Rows, data.Rows) }
	start := clock.Now()
	result, err := cluster.KMeans(ctx, nil, data, j.k, options)
	if err != nil {
		return nil, about(err, j.matrix.Name(), append(j.matrix.Paths(), j.labelsPath)...)
	}
	run := j.runReport(start)
	shift(result.Centroids, j.origin, 1)
	j.noteSurprises(device, data, result)
	r := newKMeansReport(run, data, options, result)
	r.Labels = printed
	return r, centroids.Append(result.Centroids)
}

func (j *kmeansJob) stageLabel(strategy memory.Strategy, p cluster.Progress) string {
	run := strategy.String()
	if j.options.Starts > 1 {
		run += fmt.Sprintf(", start %d of %d", p.Start+1, j.options.Starts)
	}
	switch p.Stage {
	case cluster.Seeding:
		return fmt.Sprintf("%s: seeding %d of %d", run, p.Step, j.k)
	case cluster.Iterating:
		return fmt.Sprintf("%s: iteration %d", run, p.Step)
	default:
		return run + ": finishing"
	}
}

func (j *kmeansJob) noteSurprises(device *scoria.Device, data cluster.Data, result *cluster.Clustering) {
	if result.Precision != j.options.Precision {
		j.note("%s has no matrix units, so the search ran in %v", device.Info().Name, result.Precision)
	}
	if onlyAssigns := j.options.Init != nil && j.options.MaxIterations < 0; !onlyAssigns && slices.Contains(result.Counts, 0) {
		j.note("some clusters are empty: the data may have fewer than %d distinct rows", j.k)
	}
	j.noteSmallChunks(device, data, result.ChunkRows)
}

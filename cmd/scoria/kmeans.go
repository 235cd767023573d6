package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/internal/matrixfile"
	"github.com/scoria-gpu/scoria/internal/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/vk"
)

// kmeansJob is one use of the command: its flags, then what they open.
type kmeansJob struct {
	device   deviceFlags
	input    matrixfile.Options
	options  cluster.Options
	initPath string
	outputs  outputPaths
	asJSON   bool

	matrix   *matrixfile.Matrix
	stderr   io.Writer
	progress *progress
	noted    []string
}

func kmeansCommand() *cobra.Command {
	var job kmeansJob
	command := &cobra.Command{
		Use:     "kmeans FILE -k N",
		Short:   "Cluster the rows of a .npy, .fvecs, safetensors, CSV or TSV file",
		Example: "  scoria kmeans vectors.npy -k 256 --strategy streaming:64MiB --budget 512MiB",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("kmeans takes one data file, and was given %d", len(args))
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			job.stderr, job.progress = command.ErrOrStderr(), newProgress(command.ErrOrStderr())
			defer job.progress.clear()
			return job.run(command.Context(), args[0], command.OutOrStdout())
		},
	}
	flags := command.Flags()
	flags.IntVarP(&job.options.K, "clusters", "k", 0, "number of clusters")
	flags.StringVar(&job.initPath, "init", "", "`FILE` of starting centroids (default: k-means++)")
	flags.IntVar(&job.options.MaxIterations, "iters", 300, "most iterations; 0 only assigns")
	flags.Float64Var(&job.options.Tolerance, "tol", 1e-4, "stop when the centroids' squared moves add up to this part of the data's variance")
	flags.Uint64Var(&job.options.Seed, "seed", 0, "seed of k-means++")
	flags.Var(&job.options.Precision, "precision", "f32, or f16 to search on the matrix units")
	flags.StringVar(&job.outputs.labels, "labels", "", "write each row's cluster to `OUT` (.npy, .csv, .tsv, .txt)")
	flags.StringVar(&job.outputs.centroids, "centroids", "", "write the centroids to `OUT` (.npy, .fvecs, .csv, .tsv, .txt)")
	flags.BoolVar(&job.asJSON, "json", false, "print JSON")
	job.device.addTo(command)
	addInputFlags(command, &job.input)
	return command
}

// note says something once, however many strategies run.
func (j *kmeansJob) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(j.noted, text) {
		j.noted = append(j.noted, text)
		j.progress.clear()
		tell(j.stderr, "note: %s", text)
	}
}

func (j *kmeansJob) run(ctx context.Context, path string, out io.Writer) (err error) {
	switch o := &j.options; {
	case o.K < 0 || o.K == 0 && j.initPath == "":
		return errors.New("give the number of clusters, at least 1, with -k")
	case o.MaxIterations < 0:
		return fmt.Errorf("--iters is %d, and must be zero or more", o.MaxIterations)
	case o.MaxIterations == 0:
		o.MaxIterations = -1
	}
	if err := j.outputs.check(path); err != nil {
		return err
	}
	if j.matrix, err = j.open(ctx, path, j.input); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, j.matrix.Close()) }()
	if err := j.readInit(ctx); err != nil {
		return err
	}
	if j.device.strategy.all {
		return j.compare(ctx, path, out)
	}
	report, err := j.cluster(ctx, path, j.device.strategy.Strategy)
	switch {
	case err != nil:
		return err
	case j.asJSON:
		return writeJSON(out, report)
	default:
		return report.write(out)
	}
}

func (j *kmeansJob) open(ctx context.Context, path string, o matrixfile.Options) (*matrixfile.Matrix, error) {
	o.Progress = func(done, total int64) { j.progress.show("reading", done, total) }
	matrix, err := matrixfile.Open(ctx, path, o)
	if err != nil {
		return nil, err
	}
	for _, note := range matrix.Notes() {
		j.note("%s: %s", path, note)
	}
	return matrix, nil
}

func (j *kmeansJob) readInit(ctx context.Context) (err error) {
	if j.initPath == "" {
		return nil
	}
	file, err := j.open(ctx, j.initPath, matrixfile.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	o := &j.options
	if o.K == 0 {
		o.K = int(file.Rows())
	}
	if file.Rows() != int64(o.K) || file.Columns() != j.matrix.Columns() {
		return fmt.Errorf("%s: it has %d rows of %d columns, but k is %d and the data has %d columns",
			j.initPath, file.Rows(), file.Columns(), o.K, j.matrix.Columns())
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

// compare runs every strategy. One that cannot fit is a row of the result, unless none can.
func (j *kmeansJob) compare(ctx context.Context, path string, out io.Writer) error {
	rows, columns, k := j.matrix.Rows(), int64(j.matrix.Columns()), int64(j.options.K)
	data := 4 * rows * columns
	// Beside the data: temporaries for a chunk of it, and some padded tables of centroids.
	work := data + min(data/2+40*rows, 256*units.MiB) + 32*(k+128)*(columns+32)
	j.warmUp(ctx)
	var outcomes []outcome
	var refusals []error
	for _, strategy := range j.device.allStrategies(data, work) {
		report, err := j.cluster(ctx, path, strategy)
		o := outcome{Strategy: strategy, kmeansReport: report}
		if _, full := errors.AsType[*memory.OutOfMemoryError](err); full {
			o.Error, refusals = oneLine(err.Error()), append(refusals, err)
		} else if err != nil {
			return err
		}
		outcomes = append(outcomes, o)
	}
	switch {
	case len(refusals) == len(outcomes):
		return refusals[0]
	case j.asJSON:
		return writeJSON(out, outcomes)
	default:
		return writeComparison(out, outcomes)
	}
}

// warmUp fills the driver's shader cache, or the first strategy would pay for all.
// It ignores errors, which the real runs meet again.
func (j *kmeansJob) warmUp(ctx context.Context) {
	if device, err := j.device.open(memory.Adaptive); err == nil {
		options := j.options
		options.MaxIterations = -1
		few := cluster.Data{Source: j.matrix, Rows: min(int64(options.K), j.matrix.Rows()), Columns: j.matrix.Columns()}
		_, _ = cluster.KMeans(ctx, device, few, options)
		_ = device.Close()
	}
}

// cluster runs one strategy on a device of its own. The first run that finishes writes the output files.
func (j *kmeansJob) cluster(ctx context.Context, path string, strategy memory.Strategy) (_ *kmeansReport, err error) {
	defer j.progress.clear()
	data := cluster.Data{Source: j.matrix, Rows: j.matrix.Rows(), Columns: j.matrix.Columns()}
	files, err := j.outputs.create(data.Rows)
	if err != nil {
		return nil, err
	}
	defer files.abort()
	device, err := j.device.open(strategy)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, device.Close()) }()
	if info := device.Info(); info.Type == vk.Software {
		j.note("%s is a software driver, and runs on the CPU", info.Name)
	}

	options := j.options
	options.Labels = files.labelWriter()
	options.Progress = func(p cluster.Progress) { j.progress.show(stageLabel(strategy, p, options.K), p.Rows, data.Rows) }
	start := time.Now()
	result, err := cluster.KMeans(ctx, device, data, options)
	if err != nil {
		return nil, about(path, err)
	}
	elapsed := time.Since(start)
	shift(result.Centroids, j.matrix.Origin(), 1)
	if err := files.commit(result.Centroids, data.Columns); err != nil {
		return nil, err
	}
	j.outputs = outputPaths{}
	j.noteSurprises(device, data, result)
	return newKMeansReport(device, data, result, elapsed), nil
}

// about puts the file's name in front of an error, once.
func about(path string, err error) error {
	if strings.HasPrefix(err.Error(), path) {
		return err
	}
	return fmt.Errorf("%s: %w", path, err)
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

func (j *kmeansJob) noteSurprises(device *scoria.Device, data cluster.Data, result *cluster.Result) {
	if result.Precision != j.options.Precision {
		j.note("%s has no matrix units, so the search ran in %v", device.Info().Name, result.Precision)
	}
	if slices.Contains(result.Counts, 0) {
		j.note("some clusters are empty: the data may have fewer than %d distinct rows", j.options.K)
	}
	strategy, budget, rowBytes := device.Memory().Strategy(), device.Memory().Stats().Budget, 4*int64(data.Columns)
	if strategy == memory.Streaming(strategy.Size()) && min(strategy.Size(), data.Rows*rowBytes) > budget {
		j.note("the budget of %s is too small for one chunk of %s, so chunks of %s were used",
			units.Format(budget), units.Format(strategy.Size()), units.Format(result.ChunkRows*rowBytes))
	}
}

// Jobs runs one of Scoria's three jobs on Beam. docs/scale.md has the commands.
//
//	jobs -job embed   -texts 'texts/*.txt' -model MODEL -out FOLDER
//	jobs -job nearest -texts queries.txt -model MODEL -shards 'data/*.npy' -k 10 -out FOLDER
//	jobs -job kmeans  -shards 'data/*.npy' -k 10 -out FOLDER
//
// Each writes lines of JSON to FOLDER/JOB.jsonl: vectors, neighbours or labels.
// The default runner, Prism, listens on every network interface while it runs.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/textio"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/flink"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"

	scoriabeam "github.com/scoria-gpu/scoria/beam"
	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/matrix"
)

var (
	job     = flag.String("job", "", "embed, nearest or kmeans")
	texts   = flag.String("texts", "", "a pattern of files with a text on each line")
	model   = flag.String("model", "", "an encoder's hub name, or its folder on the workers")
	pattern = flag.String("shards", "", "a pattern of matrix files")
	k       = flag.Int("k", 10, "the number of neighbours or clusters")
	out     = flag.String("out", "", "a folder that the workers can write to")
	needGPU = flag.Bool("need_gpu", false, "fail on a worker that has only a software driver")
)

var jobs = map[string]func(context.Context, beam.Scope, scoriabeam.Worker) (beam.PCollection, error){
	"embed": embed, "nearest": nearest, "kmeans": kmeans,
}

func init() {
	beam.RegisterDoFn(textOfLine)
	beam.RegisterDoFn(toJSON)
}

func main() {
	flag.Parse()
	beam.Init() // on a worker, this never returns
	if err := runJob(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runJob(ctx context.Context) error {
	build := jobs[*job]
	if build == nil || *out == "" || *job != "kmeans" && *texts == "" {
		return errors.New("give -job embed, nearest or kmeans, a folder as -out, and for the first two -texts")
	}
	pipeline, s := beam.NewPipelineWithRoot()
	results, err := build(ctx, s, scoriabeam.Worker{RefuseSoftware: *needGPU})
	if err != nil {
		return err
	}
	textio.Write(s, *out+"/"+*job+".jsonl", beam.ParDo(s, toJSON, results))
	return errors.Join(run(ctx, pipeline), scoriabeam.Release())
}

func run(ctx context.Context, pipeline *beam.Pipeline) error {
	_, err := beam.Run(ctx, cmp.Or(*runners.Runner, "prism"), pipeline)
	return err
}

func embed(_ context.Context, s beam.Scope, worker scoriabeam.Worker) (beam.PCollection, error) {
	return embedLines(s, worker, "document")
}

func embedLines(s beam.Scope, worker scoriabeam.Worker, prompt string) (beam.PCollection, error) {
	lines := beam.ParDo(s, textOfLine, textio.Read(s, *texts))
	return scoriabeam.Embed(s, lines, *model, scoriabeam.EmbedOptions{Worker: worker, PromptName: prompt})
}

func nearest(ctx context.Context, s beam.Scope, worker scoriabeam.Worker) (beam.PCollection, error) {
	shards, err := scoriabeam.ListShards(ctx, *pattern, matrix.Options{})
	if err != nil {
		return beam.PCollection{}, err
	}
	queries, err := embedLines(s, worker, "query")
	if err != nil {
		return beam.PCollection{}, err
	}
	return scoriabeam.Nearest(s, shards, queries, *k, scoriabeam.NearestOptions{Worker: worker, Metric: cluster.Cosine})
}

func kmeans(ctx context.Context, s beam.Scope, worker scoriabeam.Worker) (beam.PCollection, error) {
	shards, err := scoriabeam.ListShards(ctx, *pattern, matrix.Options{})
	if err != nil {
		return beam.PCollection{}, err
	}
	options := scoriabeam.KMeansOptions{Run: run, Folder: *out, Tolerance: 1e-4}
	options.Worker = worker
	result, err := scoriabeam.KMeans(ctx, shards, *k, options)
	if err != nil {
		return beam.PCollection{}, err
	}
	fmt.Printf("%d iterations, inertia %.6g, counts %v\n", result.Iterations, result.Inertia, result.Counts)
	centroids := beam.Create(s, scoriabeam.Centroids{Columns: len(result.Centroids) / *k, Values: result.Centroids})
	return scoriabeam.Assign(s, shards, centroids, options.PassOptions)
}

func textOfLine(line string) scoriabeam.Text { return scoriabeam.Text{ID: line, Text: line} }

func toJSON(value beam.T) (string, error) {
	line, err := json.Marshal(value)
	return string(line), err
}

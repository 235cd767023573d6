package scoriabeam

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
)

func init() {
	beam.RegisterDoFn(&readCentroidsFn{})
	beam.RegisterDoFn(&writeFn{})
}

// exchange is a folder through which a driver and its pipelines pass values. A pipeline
// returns nothing to its driver, and runners limit the size of what its graph may hold.
type exchange struct {
	folder string
	run    func(context.Context, *beam.Pipeline) error
}

// newPath never repeats, so a late attempt at a bundle cannot write another pipeline's file.
func (e exchange) newPath() string {
	return strings.TrimSuffix(e.folder, "/") + "/scoria-" + rand.Text()
}

// evaluate runs the pipeline that build makes, and returns the one element of its collection.
func evaluate[T any](ctx context.Context, e exchange, build func(beam.Scope) (beam.PCollection, error)) (result T, err error) {
	pipeline, s := beam.NewPipelineWithRoot()
	collection, err := build(s)
	if err != nil {
		return result, err
	}
	path := e.newPath()
	beam.ParDo0(s, &writeFn{path}, collection)
	defer discard(ctx, path)
	if err := ctx.Err(); err != nil {
		return result, err
	}
	if err := e.run(ctx, pipeline); err != nil {
		return result, errors.Join(ctx.Err(), err) // a runner reports the end of a context in its own words
	}
	if result, err = readValue[T](ctx, path); err != nil {
		return result, fmt.Errorf("the pipeline left no result; it must run to its end, on workers that share the folder: %w", err)
	}
	return result, nil
}

func writeValue(ctx context.Context, path string, value any) error {
	encoded, err := encode(value)
	if err != nil {
		return err
	}
	return onFileSystem(ctx, path, func(fs filesystem.Interface) error { return filesystem.Write(ctx, fs, path, encoded) })
}

func readValue[T any](ctx context.Context, path string) (value T, err error) {
	err = onFileSystem(ctx, path, func(fs filesystem.Interface) error {
		encoded, err := filesystem.Read(ctx, fs, path)
		if err != nil {
			return err
		}
		decoded, err := decode(reflect.TypeFor[T](), encoded)
		value, _ = decoded.(T)
		return err
	})
	return value, err
}

// discard does what it can: a file that stays behind is no reason to lose a result.
func discard(ctx context.Context, path string) {
	ctx = context.WithoutCancel(ctx)
	_ = onFileSystem(ctx, path, func(fs filesystem.Interface) error {
		if remover, ok := fs.(filesystem.Remover); ok {
			return remover.Remove(ctx, path)
		}
		return nil
	})
}

type readCentroidsFn struct{ Path string }

func (f *readCentroidsFn) ProcessElement(ctx context.Context, _ []byte) (Centroids, error) {
	centroids, err := readValue[Centroids](ctx, f.Path)
	if err != nil {
		return centroids, fmt.Errorf("scoriabeam: reading the centroids from the folder that workers must share: %w", err)
	}
	return centroids, nil
}

type writeFn struct{ Path string }

func (f *writeFn) ProcessElement(ctx context.Context, value beam.T) error {
	return named(writeValue(ctx, f.Path, value))
}

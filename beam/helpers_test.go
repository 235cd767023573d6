package scoriabeam

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/matrix"
	"github.com/scoria-gpu/scoria/scoriatest"
)

const tinyEncoder = "../models/testdata/encoder/bert"

func TestMain(m *testing.M) {
	beam.RegisterDoFn(&collectFn{})
	beam.RegisterDoFn(failOnce)
	beam.RegisterDoFn(nextCentroids)
	beam.Init()
	os.Exit(m.Run())
}

// testWorker watches this process, which is also the worker of every pipeline.
type testWorker struct{ opened atomic.Int64 }

// onPrism refuses to go on where others could reach Prism, and gives the worker a device with validation and leak checks.
func onPrism(t testing.TB) *testWorker {
	interfaces, err := net.Interfaces()
	require.NoError(t, err)
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("Prism would listen on %s: run make test-beam, which uses a network namespace with only loopback", i.Name)
		}
	}
	w := new(testWorker)
	openDevice = func(options ...scoria.Option) (*scoria.Device, error) {
		w.opened.Add(1)
		device := scoriatest.Open(t, options...)
		t.Cleanup(func() { require.NoError(t, Release()) })
		return device, nil
	}
	return w
}

func run(ctx context.Context, p *beam.Pipeline) error {
	_, err := prism.Execute(ctx, p)
	return err
}

// retrying stands in for a runner that retries. Prism fails the job with its first failed bundle, so the
// job is submitted again, to the same worker, which still has all that the failed attempt left.
type retrying struct{ failures []error }

func (r *retrying) run(ctx context.Context, p *beam.Pipeline) error {
	err := run(ctx, p)
	if err == nil {
		return nil
	}
	r.failures = append(r.failures, err)
	return run(ctx, p)
}

// countdown fires once, at the nth call after it is set to n.
type countdown struct{ atomic.Int64 }

func (c *countdown) fires() bool { return c.Add(-1) == 0 }

var (
	errInjected     = errors.New("an injected failure")
	elementsToFault countdown
)

// failOnce fails the bundle of the transform before it, with which it is fused, when that has emitted part of its output.
func failOnce(element beam.T) (beam.T, error) {
	if elementsToFault.fires() {
		return nil, errInjected
	}
	return element, nil
}

var collected sync.Map

type collectFn struct{ Key uint64 }

func (f *collectFn) ProcessElement(_ []byte, next func(*beam.T) bool) {
	collected.Store(f.Key, slices.Collect(values(next)))
}

// tryCollect runs a pipeline, and returns the elements of its collection in no order.
func tryCollect[T any](t testing.TB, run func(context.Context, *beam.Pipeline) error, build func(beam.Scope) (beam.PCollection, error)) (all []T, err error) {
	pipeline, s := beam.NewPipelineWithRoot()
	out, err := build(s)
	require.NoError(t, err)
	key := rand.Uint64()
	beam.ParDo0(s, &collectFn{key}, beam.Impulse(s), beam.SideInput{Input: beam.ParDo(s, failOnce, out)})
	if err := run(t.Context(), pipeline); err != nil {
		return nil, err
	}
	elements, _ := collected.LoadAndDelete(key)
	for _, element := range elements.([]beam.T) {
		all = append(all, element.(T))
	}
	return all, nil
}

func collect[T any](t testing.TB, run func(context.Context, *beam.Pipeline) error, build func(beam.Scope) (beam.PCollection, error)) []T {
	all, err := tryCollect[T](t, run, build)
	require.NoError(t, err)
	return all
}

// blobs are rows around the corners of a cube, near enough to each other that k-means takes some iterations.
func blobs(seed uint64, rows, columns int) []float32 {
	random, all := rand.New(rand.NewPCG(seed, 0)), make([]float32, 0, rows*columns)
	for range rows {
		corner := random.IntN(4)
		for column := range columns {
			all = append(all, float32(4*(corner>>(column%2)&1))+float32(random.NormFloat64()))
		}
	}
	return all
}

func widen(values []float32) []float64 {
	return appendRelative[float64](nil, values, []float64{0})
}

func writeFvecs(t testing.TB, path string, values []float32, columns int) {
	var file []byte
	for row := range slices.Chunk(values, columns) {
		file, _ = binary.Append(binary.LittleEndian.AppendUint32(file, uint32(columns)), binary.LittleEndian, row)
	}
	require.NoError(t, os.WriteFile(path, file, 0o600))
}

// sharded is a matrix in files of the watched file system.
type sharded struct {
	*Shards
	folder    string
	values    []float32
	columns   int
	firstRows []int64
}

// unevenRows includes a shard with fewer rows than any k.
var unevenRows = []int{150, 90, 2, 150, 90, 150, 90, 150}

func newSharded(t testing.TB, rows []int, columns int) *sharded {
	m := &sharded{folder: t.TempDir(), columns: columns}
	for number, count := range rows {
		values := blobs(uint64(number), count, columns)
		writeFvecs(t, m.path(number), values, columns)
		m.firstRows, m.values = append(m.firstRows, int64(len(m.values)/columns)), append(m.values, values...)
	}
	m.list(t)
	return m
}

func (m *sharded) path(number int) string {
	return filepath.Join(m.folder, fmt.Sprintf("part-%02d.fvecs", number))
}

func (m *sharded) list(t testing.TB) {
	var err error
	m.Shards, err = ListShards(t.Context(), watchedScheme+filepath.Join(m.folder, "part-*"), matrix.Options{})
	require.NoError(t, err)
}

// firstAsCentroids returns the first k rows.
func (m *sharded) firstAsCentroids(k int) Centroids {
	return Centroids{m.columns, widen(m.values[:k*m.columns])}
}

func (m *sharded) pass(k int, w Worker) func(beam.Scope) (beam.PCollection, error) {
	return func(s beam.Scope) (beam.PCollection, error) {
		return Pass(s, m.Shards, beam.Create(s, m.firstAsCentroids(k)), PassOptions{Worker: w})
	}
}

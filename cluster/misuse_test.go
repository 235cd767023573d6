package cluster

import (
	"context"
	"errors"
	"io"
	"math"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func ignore[T any](T) error { return nil }

func errorOf[T any](_ T, err error) error { return err }

type readerFunc func(dst []byte, offset int64) (int, error)

func (f readerFunc) ReadAt(dst []byte, offset int64) (int, error) { return f(dst, offset) }

// endless has any number of rows, all zero.
var endless = readerFunc(func(dst []byte, _ int64) (int, error) { return len(dst), nil })

func TestWhatWasNeverMadeGivesErrors(t *testing.T) {
	ctx, data := t.Context(), blobs()
	for _, device := range []*scoria.Device{nil, {}} {
		for _, err := range []error{
			errorOf(KMeans(ctx, device, data, 1, KMeansOptions{})), errorOf(NewShard(device, data, 1, ShardOptions{})),
			errorOf(NewIndex(device, data, IndexOptions{})), errorOf(Nearest(ctx, device, data, data, 1, Cosine)),
			errorOf(Pairwise(ctx, device, data, data, Cosine)), errorOf(Assign(ctx, device, data, make([]float64, testColumns), AssignOptions{})),
			errorOf(NewIndex(device, data, IndexOptions{Group: new(scoria.Group)})),
		} {
			assert.ErrorContains(t, err, "did not come from")
		}
	}
	for _, shard := range []*Shard{nil, {}} {
		for _, err := range []error{errorOf(shard.Pass(ctx, nil)), shard.Assign(ctx, nil, ignore), errorOf(shard.Profile())} {
			assert.ErrorIs(t, err, errNotMade)
		}
		assert.NoError(t, shard.Close())
	}
	for _, index := range []*Index{nil, {}} {
		assert.ErrorIs(t, index.Search(ctx, data, 1, ignore), errNotMade)
		assert.ErrorIs(t, index.Distances(ctx, data, ignore), errNotMade)
		assert.ErrorIs(t, errorOf(index.Add(ctx, data)), errNotMade)
		assert.Zero(t, index.ChunkRows())
		assert.Zero(t, index.Rows())
		assert.NoError(t, index.Close())
	}
}

func TestAbsurdSizesAreRefusedBeforeTheyAreAllocated(t *testing.T) {
	ctx, device, one := t.Context(), scoriatest.Open(t), DataOf([]float32{1}, 1)
	tall, wide := Data{Source: endless, Rows: 1 << 60, Columns: 1}, Data{Source: endless, Rows: 1, Columns: math.MaxInt / 4}
	index, err := NewIndex(device, tall, IndexOptions{})
	require.NoError(t, err)
	defer func() { assert.NoError(t, index.Close()) }()
	for _, c := range []struct {
		want string
		err  error
	}{
		{"columns, and the most is", errorOf(NewIndex(device, wide, IndexOptions{}))},
		{"columns, and the most is", errorOf(NewShard(device, wide, 1, ShardOptions{}))},
		{"and the most is", errorOf(NewShard(device, one, math.MaxInt, ShardOptions{}))},
		{"there is no Precision(2)", errorOf(NewShard(device, one, 1, ShardOptions{Precision: 2}))},
		{"cannot work on", errorOf(NewShard(device, Data{Source: endless, Rows: math.MaxInt64, Columns: 2}, 1, ShardOptions{}))},
		{"and at most", index.Search(ctx, one, math.MaxInt/16+1, ignore)},
		{"too many to return", errorOf(Pairwise(ctx, device, tall, one, Euclidean))},
		{"cannot work on -1 rows", errorOf(Pairwise(ctx, device, one, Data{Source: endless, Rows: -1, Columns: 1}, Euclidean))},
		{"row 2147483647 of 2147483648", errorOf(Pairwise(ctx, device, one, Data{Source: one.Source, Rows: 1 << 31, Columns: 1}, Euclidean))},
	} {
		assert.ErrorContains(t, c.err, c.want)
	}
}

// A subject is a shard or an index. Its call goes over several chunks, and gives the callback each part of the results.
type subject struct {
	io.Closer
	call func(ctx context.Context, callback func() error) (results []float64, err error)
}

var subjects = map[string]func(*testing.T, *scoria.Device, Data) subject{
	"shard": func(t *testing.T, device *scoria.Device, data Data) subject {
		shard, err := NewShard(device, data, testK, ShardOptions{})
		require.NoError(t, err)
		centroids := widen(points(testK, testColumns, plain))
		assert.ErrorIs(t, shard.Assign(t.Context(), centroids, nil), errNoReceiver)
		return subject{shard, func(ctx context.Context, callback func() error) (results []float64, err error) {
			err = shard.Assign(ctx, centroids, func(labels []uint32) error {
				for _, label := range labels {
					results = append(results, float64(label))
				}
				return callback()
			})
			return results, err
		}}
	},
	"index": func(t *testing.T, device *scoria.Device, data Data) subject {
		index, err := NewIndex(device, data, IndexOptions{})
		require.NoError(t, err)
		query := DataOf(points(1, testColumns, plain), testColumns)
		assert.ErrorIs(t, index.Distances(t.Context(), query, nil), errNoReceiver)
		assert.ErrorIs(t, index.Search(t.Context(), query, 1, nil), errNoReceiver)
		return subject{index, func(ctx context.Context, callback func() error) (results []float64, err error) {
			err = index.Distances(ctx, query, func(b Block) error {
				results = append(results, b.Distances...)
				return callback()
			})
			return results, err
		}}
	},
}

func TestMisuseDuringACall(t *testing.T) {
	device := scoriatest.Open(t, scoria.WithStrategy(memory.Streaming(100*4*testColumns)))
	good, nothing, broken := DataOf(points(500, testColumns, plain), testColumns), func() error { return nil }, errors.New("broken")
	for name, open := range subjects {
		t.Run(name, func(t *testing.T) {
			var fault atomic.Pointer[readerFunc] // of the later chunks
			data := good
			data.Source = readerFunc(func(dst []byte, offset int64) (int, error) {
				if f := fault.Load(); f != nil && offset >= 300*good.rowBytes() {
					return f.ReadAt(dst, offset)
				}
				return good.Source.ReadAt(dst, offset)
			})
			s := open(t, device, data)
			want, err := s.call(t.Context(), nothing)
			require.NoError(t, err)
			survives := func(ctx context.Context, callback func() error, message string) {
				t.Helper()
				require.ErrorContains(t, errorOf(s.call(ctx, callback)), message)
				fault.Store(nil)
				got, err := s.call(t.Context(), nothing)
				require.NoError(t, err)
				require.Equal(t, want, got, message)
			}
			for message, read := range map[string]readerFunc{
				"broken":                  func([]byte, int64) (int, error) { return 0, broken },
				"row 300 of 500":          func([]byte, int64) (int, error) { return 3, nil },
				"source panicked: broken": func([]byte, int64) (int, error) { panic(broken) },
				"have read -1 bytes":      func([]byte, int64) (int, error) { return -1, nil },
			} {
				fault.Store(&read)
				survives(t.Context(), nothing, message)
			}
			assert.PanicsWithValue(t, broken, func() { _, _ = s.call(t.Context(), func() error { panic(broken) }) })
			survives(t.Context(), func() error { return broken }, "broken")
			if another := func() error { return errorOf(s.call(t.Context(), nothing)) }; name == "shard" {
				survives(t.Context(), another, "in use by another call")
			} else {
				got, err := s.call(t.Context(), another)
				require.NoError(t, err)
				require.Equal(t, want, got)
			}
			ctx, cancel := context.WithCancel(t.Context())
			survives(ctx, func() error { cancel(); return nil }, "canceled")

			assert.ErrorIs(t, errorOf(s.call(t.Context(), s.Close)), memory.ErrClosed)
			assert.Zero(t, device.Memory().Stats().Buffers)
			assert.ErrorIs(t, errorOf(s.call(t.Context(), nothing)), memory.ErrClosed)
			assert.NoError(t, s.Close())
		})
	}

	t.Run("a panic in Progress", func(t *testing.T) {
		assert.PanicsWithValue(t, broken, func() {
			_, _ = KMeans(t.Context(), device, good, testK, KMeansOptions{Progress: func(Progress) { panic(broken) }})
		})
		assert.Zero(t, device.Memory().Stats().Buffers)
	})
	t.Run("the device is closed first", func(t *testing.T) {
		var all []subject
		for _, open := range subjects {
			all = append(all, open(t, device, good))
		}
		closeDevice := func() error {
			_ = device.Close() // which names their buffers as leaks
			return nil
		}
		for _, s := range all {
			assert.ErrorIs(t, errorOf(s.call(t.Context(), closeDevice)), memory.ErrClosed)
			assert.NoError(t, s.Close())
		}
		assert.ErrorIs(t, errorOf(KMeans(t.Context(), device, good, 1, KMeansOptions{})), memory.ErrClosed)
	})
}

package cluster

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/vk"
)

func warmUp(work func()) {
	work() // compiles and uploads; an idle card then needs work to raise its clocks
	for start := clock.Now(); clock.Since(start) < time.Second/2; {
		work()
	}
}

// BenchmarkPass times a whole Lloyd pass, from centroids on the host to sums on the host.
func BenchmarkPass(b *testing.B) {
	const columns, k = 64, 256
	chosen, err := scoria.Open() // which need not be the first
	require.NoError(b, err)
	require.NoError(b, chosen.Close())
	rows := 8_000_000
	if chosen.Info().Type == vk.Software {
		rows = 1 << 16
	}
	values := points(rows, columns, plain)
	centroids := nearRows(values, k, columns)
	for _, c := range []struct {
		strategy  memory.Strategy
		precision Precision
	}{{memory.Adaptive, F32}, {memory.Adaptive, F16}, {memory.Streaming(int64(len(values)) / 8), F32}} {
		b.Run(fmt.Sprintf("%dx%d/k=%d/%v/%v", rows, columns, k, c.precision, c.strategy), func(b *testing.B) {
			device, err := scoria.Open(scoria.WithStrategy(c.strategy))
			require.NoError(b, err)
			defer func() { require.NoError(b, device.Close()) }()
			shard, err := NewShard(device, DataOf(values, columns), k, ShardOptions{Precision: c.precision})
			require.NoError(b, err)
			defer func() { require.NoError(b, shard.Close()) }()
			if shard.precision() != c.precision {
				b.Skip("the device has no matrix units")
			}
			pass := func() {
				partial, err := shard.Pass(b.Context(), centroids)
				require.NoError(b, err)
				var counted int64
				for _, n := range partial.Counts {
					counted += n
				}
				require.EqualValues(b, rows, counted)
			}
			warmUp(pass)
			for b.Loop() {
				pass()
			}
			rowsPerSecond := float64(rows) * float64(b.N) / b.Elapsed().Seconds()
			b.ReportMetric(rowsPerSecond/1e6, "Mrows/s")
			b.ReportMetric(2*columns*k*rowsPerSecond/1e9, "GFLOP/s")
		})
	}
}

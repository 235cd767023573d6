package cluster

import (
	"fmt"
	"math"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/kmeans"
	"github.com/scoria-gpu/scoria/vk"
)

// These mirror constants of the shaders.
const (
	smallTileRows = 32 // of kmeans_refine and kmeans_report
	refineAcross  = 16
)

const (
	maxK = 1 << 24 // labels pass through floats
	// maxChunkRows keeps counts exact in float32, and workgroups within what every device allows.
	maxChunkRows = 1 << 20
	minChunkRows = 1024
	maxSlabs     = 1024
)

// tiling is how the kernels cut one problem on one device.
type tiling struct {
	search     kmeans.Search
	summing    kmeans.Summing
	k, columns int
	// dispatchCentroids is how many one dispatch may search.
	dispatchCentroids int
	chunkRows         int64
}

func newTiling(d catalog.Device, k, columns int, precision Precision) (t tiling, err error) {
	if k > maxK {
		return t, fmt.Errorf("cluster: k is %d, and the most is %d", k, maxK)
	}
	t = tiling{k: k, columns: columns}
	var found bool
	if t.search, found = kmeans.FindSearch(d, k, columns, precision == F16); found {
		t.summing, found = kmeans.FindSumming(d, t.search.Layout)
	}
	if !found {
		return t, errNoKernel(d)
	}
	return t, t.cut(d.Info())
}

// cut sizes the chunks and the dispatches.
func (t *tiling) cut(device vk.Info) error {
	s, limits := t.search, device.Limits
	if bytes := 12 * float64(s.PaddedK) * float64(s.PaddedColumns); bytes > float64(limits.StorageBindingBytes) {
		return fmt.Errorf("cluster: %d centroids of %d columns take %s, and the device binds at most %s",
			t.k, t.columns, units.Format(int64(bytes)), units.Format(limits.StorageBindingBytes))
	}
	// A chunk needs some rows to occupy the device. If those are too much work, each dispatch takes a part of the centroids.
	products := chunkProducts(device) / int64(s.PaddedColumns)
	t.chunkRows = min(max(products/int64(s.PaddedK), minChunkRows), maxChunkRows)
	tiles := max(int(min(products/t.chunkRows, int64(s.PaddedK)))/s.Tile.Centroids, 1)
	if limits.LoopIterations > 0 {
		refineLoops := s.Tile.Centroids / refineAcross * (s.PaddedColumns/4 + 2)
		if tiles = min(tiles, limits.LoopIterations*3/4/max(s.Loops(), refineLoops)); tiles == 0 {
			return fmt.Errorf("cluster: %d columns are too many for this driver, which ends loops after %d iterations", t.columns, limits.LoopIterations)
		}
	}
	t.dispatchCentroids = tiles * s.Tile.Centroids
	return nil
}

// doubts are the scoreError and harmless of kmeans_search.glsl.
func (t tiling) doubts() (scoreError, harmless float32) {
	const roundoff, halfRoundoff = 0x1p-24, 0x1p-11
	if t.search.InF16 {
		return 8 * halfRoundoff, 0.02
	}
	// A score's terms are up to four times the norms, two scores are compared,
	// and the roundings of a sum add up like a random walk.
	return float32(8 * roundoff * (2 + math.Sqrt(float64(t.columns)))), 0
}

// slabRows is large enough that a slab's sums are an eighth of its rows' bytes, within what one invocation may loop.
func (t tiling) slabRows(rows int) int {
	return min(max(8*t.k, 256, units.DivideUp(rows, maxSlabs)), 1<<15)
}

// totalsSize counts the sums of a pass, which are laid out as in kmeans_sum.
func (t tiling) totalsSize() int { return t.k * (t.columns + 1 + t.summing.Strips) }

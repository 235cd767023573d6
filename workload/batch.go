package workload

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// ErrNoSampleFits is why there is no batch size.
var ErrNoSampleFits = errors.New("no sample fits")

// BatchSize returns the largest power of two of samples that fits 80% of the free bytes, and is at most
// limit unless that is zero. If not even one fits, the error wraps [ErrNoSampleFits].
func BatchSize(sampleBytes, freeBytes, limit int64) (int64, error) {
	if sampleBytes <= 0 || freeBytes < 0 || limit < 0 {
		return 0, fmt.Errorf("workload: a sample's bytes (%d) must be above zero, and the free bytes (%d) and the limit on a batch (%d) zero or more",
			sampleBytes, freeBytes, limit)
	}
	room := freeBytes/5*4 + freeBytes%5*4/5
	samples := room / sampleBytes
	if samples == 0 {
		return 0, fmt.Errorf("%w: one takes %s, and 80%% of the free budget is %s, so stream it in parts",
			ErrNoSampleFits, units.Format(sampleBytes), units.Format(room))
	}
	if limit > 0 {
		samples = min(samples, limit)
	}
	return powerOfTwoWithin(samples), nil
}

func powerOfTwoWithin(n int64) int64 { return 1 << (bits.Len64(uint64(max(n, 1))) - 1) }

package workload

import (
	"context"
	"runtime"
	"sync"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

func (m meter) cpu(ctx context.Context, c *Ceilings) error {
	const cachedValues = 2048
	cores := runtime.GOMAXPROCS(0)
	values := units.Cast[float32](touched(m.hostBytes))
	share := len(values) / cores
	onAllCores := func(work func(part []float32)) (float64, error) {
		samples, err := m.watch.Time(ctx, func() error {
			var group sync.WaitGroup
			for core := range cores {
				group.Go(func() { work(values[core*share:][:share]) })
			}
			group.Wait()
			return nil
		})
		if err != nil {
			return 0, err
		}
		return samples.Best(), nil
	}

	seconds, err := onAllCores(func(part []float32) { copy(part, part[share/2:]) })
	if err != nil {
		return err
	}
	c.CPUBandwidth = float64(4*share*cores) / seconds

	rounds := len(values) / cachedValues / 8
	seconds, err = onAllCores(func(part []float32) {
		var x [cachedValues]float32
		for range rounds {
			part[0] = dot(x[:], x[:])
		}
	})
	if err == nil {
		c.CPUF32 = 2 * cachedValues * float64(rounds) * float64(cores) / seconds
	}
	return err
}

// dot is written as a careful Go programmer would, with sums that do not wait for each other.
func dot(a, b []float32) float32 {
	var s0, s1, s2, s3 float32
	for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		s0 += a[0] * b[0]
		s1 += a[1] * b[1]
		s2 += a[2] * b[2]
		s3 += a[3] * b[3]
	}
	return s0 + s1 + s2 + s3
}

package workload

import (
	"context"

	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// product measures a chain of square products, whose factors are all 1/side so that its values stay the same.
func (m meter) product(ctx context.Context, c *Ceilings) error {
	const mostProducts = 50
	side := m.productSide
	samples, err := m.watch.Program(ctx, m.device.Runtime(), mostProducts, func(r *pipeline.Recorder, n int) {
		factor := ops.Full(r, ops.F32, 1/float64(side), side, side)
		x := factor
		for range n {
			x = ops.MatMul(r, x, factor.T())
		}
	})
	if err == nil {
		c.Product = 2 * float64(side) * float64(side) * float64(side) / samples.Median()
	}
	return err
}

// productSideFor fills the device, within three matrices of half a buffer each.
func productSideFor(device vk.Info, bufferBytes int64) int {
	side := 2048
	if device.Type == vk.Software {
		side = 256
	}
	for int64(4*side*side) > bufferBytes/2 {
		side /= 2
	}
	return side
}

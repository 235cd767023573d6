package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// impossible is for a result that no data could give.
func impossible(format string, args ...any) error {
	return fmt.Errorf("cluster: %w: %s", vk.ErrWrongResults, fmt.Sprintf(format, args...))
}

// runTested refuses the results of a device that fails its self-test, since memory that no kernel has written
// may hold anything. The test comes first, while there is room for it, and its verdict last, so that
// a driver which only compiles still gets the pass.
func runTested(ctx context.Context, device *scoria.Device, pass *pipeline.Pass, output io.Writer) error {
	verdict := device.Runtime().SelfTest(ctx)
	if verdict == nil {
		return pass.Run(ctx, output)
	}
	if output != nil {
		output = io.Discard
	}
	if errors.Is(verdict, vk.ErrWrongResults) {
		return cmp.Or(pass.Run(ctx, output), verdict)
	}
	return verdict
}

// checkCounts holds that a pass gave each row to one cluster.
func checkCounts(counts []int64, rows int64) error {
	left := rows
	for _, n := range counts {
		if n < 0 || n > left {
			left = math.MinInt64
			break
		}
		left -= n
	}
	if left != 0 {
		return impossible("the sizes of the clusters do not add up to the %d rows", rows)
	}
	return nil
}

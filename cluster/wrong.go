package cluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/vk"
)

// impossible is for a result that no data could give.
func impossible(format string, args ...any) error {
	return fmt.Errorf("cluster: %w: %s", vk.ErrWrongResults, fmt.Sprintf(format, args...))
}

// suspect is for a result that only odd data gives. It returns nil unless the device is shown to be at fault.
func suspect(ctx context.Context, device *scoria.Device) error {
	if err := device.Runtime().SelfTest(ctx); errors.Is(err, vk.ErrWrongResults) {
		return err
	}
	return nil
}

// suspectUniform looks into a result that is one word throughout, as memory is that no kernel has written.
func suspectUniform(ctx context.Context, device *scoria.Device, words []uint32) error {
	if slices.ContainsFunc(words, func(w uint32) bool { return w != words[0] }) {
		return nil
	}
	return suspect(ctx, device)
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

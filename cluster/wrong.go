package cluster

import (
	"fmt"
	"math"

	"github.com/scoria-gpu/scoria/vk"
)

// impossible is for a result that no data could give.
func impossible(format string, args ...any) error {
	return fmt.Errorf("cluster: %w: %s", vk.ErrWrongResults, fmt.Sprintf(format, args...))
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

package cluster

import (
	"math"
	"math/bits"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/memory"
)

const (
	// mostReserve is room for the largest sweep with its ring.
	mostReserve = 512 * units.MiB
	// conservativeBlock is for the strategy whose point is a small peak.
	conservativeBlock = 4 * units.MiB
)

// room is how an index divides one device's budget. It does not depend on k or the queries, so no search displaces the rows.
type room struct {
	// kept bounds the blocks that stay, and reserve all sweeps together.
	kept, reserve int64
	blockBytes    int64
}

// holdings are the bytes of an index: all its rows, those that no device keeps, and on one device its blocks and its sweeps.
type holdings struct{ rows, unkept, blocks, sweeps int64 }

func findRoom(m *memory.Manager, h holdings, devices int) room {
	stats := m.Stats()
	budget := stats.Budget
	r := room{reserve: min(budget/2, mostReserve), blockBytes: min(budget/24, mostBytes)}
	switch strategy := m.Strategy(); strategy {
	case memory.Adaptive:
		usable := budget / 20 * 17 // more would make the manager spill
		if spare := usable - h.rows; spare >= r.reserve/4 {
			r.reserve = min(r.reserve, spare)
		} else if h.rows/2 < budget*int64(devices) { // much can stay, which is worth more than large batches
			r.reserve = min(r.reserve, budget/4)
		}
		r.kept = usable - r.reserve
	case memory.Conservative:
		r.blockBytes = min(r.blockBytes, conservativeBlock)
	case memory.Streaming(strategy.Size()):
		r.blockBytes = min(strategy.Size(), budget/6, 2*mostBytes)
	default: // these never spill, and alone they keep everything or fail
		free := budget - max(stats.LiveBytes-h.sweeps, 0)
		if r.kept = math.MaxInt64; devices == 1 {
			r.reserve = min(r.reserve, max(free-h.unkept, 0)/2)
		} else {
			r.reserve = min(r.reserve, (free+h.blocks)/4)
			r.kept = (free+h.blocks)/8*7 - r.reserve
		}
	}
	r.reserve = roughly(r.reserve)
	return r
}

// roughly keeps four bits, so that a budget which follows the driver's, and so wavers, seldom changes a plan.
func roughly(bytes int64) int64 {
	dropped := max(bits.Len64(uint64(bytes))-4, 0)
	return bytes >> dropped << dropped
}

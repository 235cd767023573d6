package cluster

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/neighbours"
	"github.com/scoria-gpu/scoria/vk"
)

const (
	// dispatchColumns keeps neighbours_measure within any driver's bound on loops, and sums short.
	// It is the same everywhere, because it decides the rounding.
	dispatchColumns = 1024
	// mostLaneRows and mostListK do the same for the loops of neighbours_select, whose worst
	// case is about 2,000 iterations for each 1,024 rows.
	mostLaneRows = 1 << 14
	mostListK    = 1 << 13

	entryBytes = 8

	// A batch has up to usualBatch queries. Against few rows it has more, toward leastPairs, so that its work outweighs the wait for it.
	usualBatch, mostBatch, leastPairs = 1 << 12, 1 << 15, 1 << 21
	// mostBytes bounds the queries, the lists and the scores, each. Every device can bind that much.
	mostBytes = 64 * units.MiB
	// mostHostBytes bounds the shortlists of a batch.
	mostHostBytes = 256 * units.MiB
)

// demand is what a call asks for. K is zero for all the scores.
type demand struct {
	rows, queries int64
	columns, k    int
	arithmetic
}

// sweepPlan is how one call is cut. The data passes once for each batch of queries, in chunks, and a chunk in tiles.
type sweepPlan struct {
	demand
	batch int
	// lanes is how many lists each query has on the device, so that a few queries still occupy it.
	// With none, all the scores go to the host.
	lanes    int
	tileRows int
	// chunkRows is what the device's work allows, and cutRows what the blocks and the other devices do too.
	chunkRows, cutRows int64
	// streams says that some rows will not stay on the device.
	streams bool
}

func (p sweepPlan) queriesBytes() int64 {
	return 4 * int64(p.batch) * int64(units.RoundUp(p.columns, 4))
}

func (p sweepPlan) listsBytes() int64 {
	return entryBytes * int64(p.batch) * int64(p.lanes) * int64(p.k)
}

func (p sweepPlan) scoresBytes() int64 { return 4 * int64(p.batch) * min(p.cutRows, int64(p.tileRows)) }

// bytes is about what the sweep takes on the device.
func (p sweepPlan) bytes() int64 {
	const padding = 2 * units.KiB // of its buffers
	bytes := p.queriesBytes() + p.listsBytes() + p.scoresBytes() + padding
	if p.lanes == 0 {
		bytes += (inFlight - 1) * p.scoresBytes()
	}
	if p.streams {
		bytes += inFlight * p.cutRows * 4 * int64(p.columns)
	}
	return bytes
}

// planSweep takes at most half the room. The batch, and whether there are lanes, do not depend on the device.
func planSweep(device vk.Info, d demand, room int64) sweepPlan {
	p := sweepPlan{demand: d}
	share, scoreBytes := min(room/4, mostBytes), min(room/8, mostBytes)
	queryBytes, listBytes := 4*int64(units.RoundUp(d.columns, 4)), entryBytes*int64(d.k)
	batch := min(d.queries, max(usualBatch, leastPairs/d.rows), mostBatch, scoreBytes/(4*neighbours.MostTileRows))
	// Lists that would leave room for only a few of the queries are not worth the passes.
	hasLists := d.k > 0 && d.k <= mostListK && d.rows <= math.MaxUint32 && listBytes*min(d.queries, 4) <= share
	if hasLists {
		batch = min(batch, share/(queryBytes+listBytes))
	} else {
		batch = min(batch, share/queryBytes, mostHostBytes/(2*candidateBytes*int64(max(d.k, 1))))
	}
	// Batches are made even, because the last one costs as much as the others.
	batch = units.DivideUp(d.queries, units.DivideUp(d.queries, max(batch, 1)))
	tileRows := max(units.RoundDown(scoreBytes/(4*batch), neighbours.MostTileRows), neighbours.MostTileRows)
	tileRows = min(tileRows, int64(device.Limits.WorkgroupCount[0])*neighbours.MostTileRows)

	// A term costs two instructions or more, and a pair's store and selection as much as a few terms.
	p.batch, p.chunkRows = int(batch), max(chunkProducts(device)/(4*batch*int64(d.columns+16)), neighbours.MostTileRows)
	if !hasLists {
		p.tileRows, p.chunkRows = int(tileRows), min(p.chunkRows, tileRows)
		return p
	}
	workgroups := int64(512)
	if device.Type == vk.Software {
		workgroups = 32
	}
	// A lane that saw few more rows than k would only hand its sorting to the host.
	lanes := max(min(workgroups/batch, d.rows/max(16*int64(d.k), 4096), share/(batch*(queryBytes+listBytes))), 1)
	p.lanes, p.tileRows = int(lanes), int(min(tileRows, lanes*mostLaneRows))
	const mostTiles = 64 // in one recording
	p.chunkRows = min(p.chunkRows, mostTiles*int64(p.tileRows))
	return p
}

// laneRows is the share of each lane in a tile of some rows.
func (p sweepPlan) laneRows(rows int) int { return units.RoundUp(units.DivideUp(rows, p.lanes), 4) }

package matmul

import (
	"math"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/vk"
)

// Size is that of a batch of M×K by K×N products.
type Size struct {
	Matrices int64
	M, N, K  int
}

// Format is how a factor is stored.
type Format struct {
	Bits int // of each value
	// ScaleBytes are loaded with each run of a quantised factor, and include any bits above its nibbles.
	ScaleBytes int
}

// IsQuantised tells whether values come in blocks with scales.
func (f Format) IsQuantised() bool { return f.ScaleBytes > 0 }

// Problem is what the choice of a kernel depends on.
type Problem struct {
	Size
	A, B Format
	// LinesAlongK says that both factors have adjacent elements along K.
	LinesAlongK                   bool
	MayRoundToF16, MayRoundToInt8 bool
}

// Class names the products that share a measured winner.
func (p Problem) Class() string {
	kind, size := "f32", "large"
	if p.MayRoundToF16 {
		kind = "f16"
	}
	if p.B.IsQuantised() {
		kind += "-quantised"
	}
	if p.MayRoundToInt8 {
		kind += "-int8"
	}
	switch side, results := min(p.M, p.N), p.Matrices*int64(p.M)*int64(p.N); {
	case side <= 32:
		size = "narrow"
	case results < 1<<16:
		size = "small"
	case side <= 64:
		size = "thin"
	case results < 1<<22:
		size = "medium"
	}
	return kind + "/" + size
}

// Job is the problem as the catalog takes it.
func (p Problem) Job(device vk.Info) catalog.Job[Tile] {
	wider := p
	wider.MayRoundToInt8 = false
	return catalog.Job[Tile]{Class: p.Class(), WiderClass: wider.Class(), Cost: func(v Variant) (int64, bool) {
		k, fits := Fit(device, v, p)
		if !fits {
			return 0, false
		}
		_, clocks := k.fastest(p.Size)
		if k.loadsTooMuch() {
			clocks *= 8
		}
		if k.wouldSpill() {
			clocks *= 16
		}
		return int64(math.Ceil(clocks)), true
	}}
}

// Tiles is how many cover a result.
func (k Kernel) Tiles(x Size) int64 {
	return x.Matrices * int64(units.DivideUp(x.M, k.Rows)) * int64(units.DivideUp(x.N, k.Columns))
}

// wouldSpill is a guess, for drivers that do not tell, and to save a compilation on those that do.
func (k Kernel) wouldSpill() bool {
	const usual = 128
	have := k.device.Limits.Registers
	if have == 0 {
		have = usual
	}
	return k.row.Only == catalog.GPU && k.registers() > have
}

// bytesPerSum is what a tile loads from device memory for each multiply-add, with a quantised factor in runs of some length.
func (p Problem) bytesPerSum(rows, columns, run int) float64 {
	return float64(p.A.Bits)/8/float64(min(columns, p.N)) + (float64(p.B.Bits)/8+float64(p.B.ScaleBytes)/float64(run))/float64(min(rows, p.M))
}

// loadsTooMuch holds a GPU's default to the traffic of a tile of 128×128. Smaller ones fill an
// idle device, but so does sharing out K, and only tuning can tell when they are worth their loads.
func (k Kernel) loadsTooMuch() bool {
	const side = 128
	return k.row.Only == catalog.GPU && k.problem.bytesPerSum(k.Rows, k.Columns, Block) > k.problem.bytesPerSum(side, side, Block)
}

// clocksPerSum is the time of one multiply-add on a core, in round figures. Large parts
// read less shared memory for each, and large tiles load and decode less.
func (k Kernel) clocksPerSum() float64 {
	const lanes, bytesInClock, instructionsToDecode, loopShare, subgroupsToFill = 128.0, 32, 3, 0.04, 8
	if k.row.Only == catalog.CPU { // which spends instructions on each value that it stages, whatever its size
		const sumsPerValue = 16
		return (1 + sumsPerValue*float64(k.Rows+k.Columns)/float64(k.Rows*k.Columns)) / lanes
	}
	sumsInClock, sharedReads := lanes, 8/float64(k.step())
	switch features := k.device.Features; {
	case k.IsCooperative():
		sumsInClock, sharedReads = 8*lanes, 8
	case k.TakesInt8() && features.FastIntegerDot:
		sumsInClock = 2.5 * lanes
	case k.TakesInt8(), k.isPacked() && !features.MixedMultiplyAdd:
		sumsInClock /= 2
	}
	clocks := 1 + sharedReads*float64(k.PartRows+k.PartColumns)/float64(k.PartRows*k.PartColumns)
	if k.Unrolled < k.Depth {
		clocks += loopShare
	}
	clocks = clocks/sumsInClock + k.problem.bytesPerSum(k.Rows, k.Columns, k.quantisedRun(Block))/bytesInClock
	if k.problem.B.IsQuantised() && !k.TakesInt8() {
		clocks += instructionsToDecode / lanes / float64(k.Rows)
	}
	// Too few subgroups on a core cannot hide each other's waits.
	subgroups := k.resident(k.sharedBytes(1)) * float64(k.Invocations()/k.narrowest())
	if k.device.Limits.CoreRegisters > 0 && subgroups < subgroupsToFill {
		clocks *= 1.5
	}
	return clocks
}

// clocks estimates the time of a product whose K is split some ways. Small tiles waste less at the edges and leave fewer cores idle.
func (k Kernel) clocks(x Size, splits int, perSum float64) float64 {
	const invocationsToFill, bytesInClock, clocksInStep = 256, 16, 4000
	cores := catalog.WorkgroupsToFill(k.device)
	turns := float64(units.DivideUp(k.Tiles(x)*int64(splits), cores))
	if k.row.Only == catalog.GPU {
		turns = max(turns, invocationsToFill/float64(k.Invocations()))
	}
	depth := (units.DivideUp(x.K, splits*k.Depth) + 1) * k.Depth
	clocks := turns * float64(depth) * float64(k.Rows*k.Columns) * perSum
	if splits > 1 {
		sumBytes := 4 * x.Matrices * int64(x.M) * int64(x.N) * int64(splits)
		clocks += clocksInStep + float64(2*sumBytes)/float64(cores*bytesInClock)
	}
	return clocks
}

// Splits is how many workgroups should share the K of each tile.
func (k Kernel) Splits(x Size) int {
	splits, _ := k.fastest(x)
	return splits
}

func (k Kernel) fastest(x Size) (splits int, clocks float64) {
	const mostSplits, leastDepth = 64, 128
	perSum := k.clocksPerSum()
	splits, clocks = 1, k.clocks(x, 1, perSum)
	leavesCoresIdle := k.device.Type != vk.Software && k.Tiles(x) < 2*catalog.WorkgroupsToFill(k.device)
	for n := 2; leavesCoresIdle && n <= min(mostSplits, x.K/leastDepth); n++ {
		if split := k.clocks(x, n, perSum); split < clocks {
			splits, clocks = n, split
		}
	}
	return splits, clocks
}

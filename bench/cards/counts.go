package main

import (
	"math"
	"strings"

	"github.com/scoria-gpu/scoria/bench/cards/isa"
)

// counts are a kernel's figures, in the same terms for every compiler.
type counts struct {
	kernel
	registers, spills, localBytes float64
	// localAccesses counts instructions, because not every driver reports its bytes.
	localAccesses float64
	// occupancy is in subgroups a SIMD.
	occupancy       float64
	usesMatrixUnits bool
	loop            isa.Loop
	// useful is the multiply-adds that the problem asks for, in one turn of one subgroup. Zero means that no main loop was found.
	useful float64
}

func count(c card, k kernel) counts {
	program := c.compiler.parse(k.Code, isa.Widths{Subgroup: k.Subgroup, Narrowest: c.narrowest})
	whole := program.Whole()
	n := counts{
		kernel: k, registers: k.Figures[c.compiler.registers], localBytes: k.Figures[c.compiler.local], localAccesses: whole.Counts[isa.Local],
		occupancy: c.compiler.occupancy(c, k), usesMatrixUnits: whole.InMatrices > 0,
	}
	for _, name := range c.compiler.spills {
		n.spills += k.Figures[name]
	}
	n.loop, _ = program.MainLoop()
	switch width := float64(k.Subgroup); {
	case n.loop.InMatrices > 0:
		n.useful = n.loop.InMatrices
	case n.loop.InDots > 0:
		n.useful = width * tileSize(n.loop.InDots/width)
	default:
		n.useful = width * tileSize(n.loop.InFloats/width)
	}
	return n
}

// tileSize drops the multiplications that only apply scales. An invocation's tile has a power
// of two of multiply-adds, or three times one, and the largest such number that fits is taken.
func tileSize(multiplications float64) float64 {
	if multiplications < 1 {
		return 0
	}
	power := math.Exp2(math.Floor(math.Log2(multiplications)))
	if power > 1 && multiplications >= 1.5*power {
		return 1.5 * power
	}
	return power
}

// instructions is for each multiply-add. A loop of nothing but f32 multiply-adds has 1.
func (n counts) instructions() float64 { return n.loop.Issued / n.useful }

// bytes are those loaded from global memory for each multiply-add.
func (n counts) bytes() float64 { return n.loop.Loaded / n.useful }

// resident is the invocations on a SIMD, which compares across sizes of subgroup.
func (n counts) resident() float64 { return n.occupancy * float64(n.Subgroup) }

// side is the kernels of a case in one library, with the one that does its main work first.
type side []counts

func readSide(c card, t testCase, kernels []kernel, isGGML bool) (s side) {
	for _, k := range kernels {
		if s = append(s, count(c, k)); s[len(s)-1].useful > s[0].useful {
			s[0], s[len(s)-1] = s[len(s)-1], s[0]
		}
	}
	if len(s) > 0 {
		s[0].useful *= s[0].usefulShare(t, isGGML)
	}
	return s
}

// usefulShare allows for multiplications that look like a tile's, and are not the problem's.
func (n counts) usefulShare(t testCase, isGGML bool) float64 {
	const ggmlTileRows, fragmentRows = 1, 16 // the id of a constant, and the most that any card has
	switch shape := t.peer.shape; {
	case isGGML && strings.HasPrefix(n.Name, "mul_mat_vec_q4_k_f"): // it multiplies each value by the block's minimum too
		return 0.5
	case t.class == attention && shape["queries"] == 1: // a tile has only the heads that share their keys
		rows := 1
		if isGGML {
			rows = int(n.Constants[ggmlTileRows])
		} else if n.usesMatrixUnits {
			rows = fragmentRows
		}
		return min(float64(shape["heads"]/shape["kv_heads"])/float64(rows), 1)
	}
	return 1
}

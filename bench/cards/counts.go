package main

import (
	"math/bits"
	"strings"

	"github.com/scoria-gpu/scoria/bench/cards/internal/isa"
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
		occupancy: c.compiler.occupancy(c, k), usesMatrixUnits: whole.Counts[isa.Matrix] > 0,
	}
	for _, name := range c.compiler.spills {
		n.spills += k.Figures[name]
	}
	n.loop, _ = program.MainLoop()
	n.useful = n.loop.Useful
	return n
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
	if len(s) > 0 && s[0].useful > 0 {
		s[0].useful = s[0].asked(t, isGGML)
	}
	return s
}

// weightsInTurn is how many of a row an invocation takes in those of ggml's matrix × vector kernels that multiply for the offsets too.
var weightsInTurn = map[string]int{"q4_1": 32, "q5_1": 32, "q4_k": 16, "q5_k": 16}

// asked is the multiply-adds of a turn that the problem needs, where the code has others that look the same.
func (n counts) asked(t testCase, isGGML bool) float64 {
	if weights := weightsInTurn[t.peer.main]; isGGML && weights > 0 && strings.HasPrefix(n.Name, "mul_mat_vec_"+t.peer.main+"_f") {
		const tileRows, tileVectors = 1, 2
		return float64(weights * int(n.Constants[tileRows]) * int(n.Constants[tileVectors]) * n.Subgroup)
	}
	if t.class != attention {
		return n.useful
	}
	const fragmentRows = 16 // the most that any card has
	useful, shape := n.useful, t.peer.shape
	heads := shape["heads"] / shape["kv_heads"]
	rows := heads
	if isGGML { // its constants give its tile, while it may rescale for every key
		const tileRows, tileKeys = 1, 2
		rows = int(n.Constants[tileRows])
		useful = float64(rows*int(n.Constants[tileKeys])*2*shape["dim"]*n.Subgroup) / float64(n.Invocations)
	} else if n.usesMatrixUnits {
		rows = fragmentRows
	} else if int(useful)%heads != 0 {
		rows = 1 << bits.Len(uint(heads))
	}
	if shape["queries"] == 1 { // a tile has only the heads that share their keys
		useful *= min(float64(heads)/float64(rows), 1)
	}
	return useful
}

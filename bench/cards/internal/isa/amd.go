package isa

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	amdRepeat   = regexp.MustCompile(`then repeated (\d+) times`)
	amdShape    = regexp.MustCompile(`_(\d+)x(\d+)x(\d+)_`)
	amdFloats   = regexp.MustCompile(`^v_(pk_)?(fma|fmac|fmaak|fmamk|mac|mad|madak|madmk|mul)(_mix|_mixlo|_mixhi)?_f(16|32)`)
	amdRelation = regexp.MustCompile(`^[sv]_cmp[kx]?_(\w\w)_[iu]32`)
	amdLoad     = regexp.MustCompile(`load_(?:d16_)?(?:hi_)?(?:[biu](\d+)|dword(?:x(\d+))?|[us]?(short|byte))`)
)

// AMD reads ACO's assembly.
func AMD(listing string, w Widths) *Program {
	p := newProgram(w)
	var elses []maskedElse
	blockStart, isElse := 0, false
	for line := range strings.Lines(listing) {
		line, _, _ = strings.Cut(line, ";")
		if repeat := amdRepeat.FindStringSubmatch(line); repeat != nil {
			p.repeat(1 + number(repeat[1]))
			continue
		}
		// A dual issue is two instructions: a wave of 64 gets the same from one, with no sign of it.
		for half := range strings.SplitSeq(strings.ReplaceAll(line, "v_dual_", "v_"), "::") {
			switch parts := words(half); {
			case len(parts) == 0:
			case strings.HasSuffix(parts[0], ":"):
				p.mark(strings.TrimSuffix(parts[0], ":"))
				blockStart, isElse = len(p.instructions), false
			default:
				if parts[0] == "s_cbranch_execz" && isElse {
					elses = append(elses, maskedElse{blockStart, len(p.instructions)})
				}
				isElse = isElse || hasPrefix(parts[0], "s_andn2_b", "s_and_not1_b") && strings.HasPrefix(parts[1], "exec")
				p.emitAMD(parts[0], parts[1:])
			}
		}
	}
	p.separateArms(elses)
	return p
}

// maskedElse is a block that inverts the mask, and its branch that skips the else.
type maskedElse struct{ start, skip int }

// separateArms turns an if and an else that follow each other under masks into two arms, of which one is taken.
// The first arm either falls into the inverting block, or jumps there over a few copies.
func (p *Program) separateArms(elses []maskedElse) {
	for _, e := range elses {
		skip := &p.instructions[e.skip]
		for i := range p.instructions[:e.start] {
			switch in := &p.instructions[i]; {
			case in.flow == onward || p.labels[in.label] != e.start || skip.flow != branch:
			case in.flow == branch:
				in.label, skip.flow = fmt.Sprint("else ", e.skip), jump
				p.labels[in.label] = e.skip + 1
			case in.flow == jump:
				in.label, skip.label, skip.flow = skip.label, "", onward
			}
		}
	}
}

func (p *Program) emitAMD(op string, operands []string) {
	width := p.widths.Subgroup
	switch {
	case hasPrefix(op, "s_wait", "s_delay", "s_nop", "s_clause", "v_nop", "s_barrier_wait", "s_set_inst_prefetch", "s_inst_prefetch", "s_code_end"):
		p.emit(Wait, 0)
	case hasPrefix(op, "s_barrier", "buffer_gl", "buffer_wbinv", "global_inv", "global_wb"):
		p.emit(Barrier, 0)
	case op == "s_endpgm":
		p.emitFlow(stop, "")
	case op == "s_branch":
		p.emitFlow(jump, operands[0])
	case hasPrefix(op, "s_cbranch"):
		p.emitFlow(branch, operands[0])
	case hasPrefix(op, "v_wmma"):
		shape := amdShape.FindStringSubmatch(op)
		p.emitMatrix(number(shape[1]) * number(shape[2]) * number(shape[3]))
	case hasPrefix(op, "v_dot4"):
		p.emitMultiply(inDots, op, width, 4, some(operands, 1, 2))
	case hasPrefix(op, "v_dot2") || hasPrefix(op, "v_pk_") && amdFloats.MatchString(op):
		p.emitMultiply(inFloats, op, width, 2, some(operands, 1, 2))
	case amdFloats.MatchString(op):
		p.emitMultiply(inFloats, op, width, 1, some(operands, 1, 2))
	case hasPrefix(op, "ds_swizzle", "ds_bpermute", "ds_permute"):
		p.emitVector(op, width)
	case hasPrefix(op, "ds_"):
		p.emit(Shared, width)
	case hasPrefix(op, "scratch_"):
		p.emit(Local, width)
	case hasPrefix(op, "buffer_", "global_", "flat_", "tbuffer_"):
		p.emit(Global, width).Loaded = float64(width * amdLoadBytes(op))
	case hasPrefix(op, "s_buffer_load"):
		p.emit(Global, 0).Loaded = float64(amdLoadBytes(op))
	case hasPrefix(op, "v_"):
		p.emitVector(op, width)
	default:
		p.emit(Scalar, 0)
	}
	p.instructions[len(p.instructions)-1].countAMD(op, operands)
}

func amdLoadBytes(op string) int {
	switch load := amdLoad.FindStringSubmatch(op); {
	case load == nil:
		return 0
	case load[1] != "":
		return number(load[1]) / 8
	case load[3] != "":
		return map[string]int{"short": 2, "byte": 1}[load[3]]
	default:
		return 4 * max(number(load[2]), 1)
	}
}

func (c *counting) countAMD(op string, operands []string) {
	if len(operands) < 2 || strings.Contains(op, "store") || strings.Contains(op, "write") {
		return
	}
	lastTwo := operands[len(operands)-2:]
	if relation := amdRelation.FindStringSubmatch(op); relation != nil {
		c.compare(relation[1], lastTwo)
		return
	}
	c.writes = operands[0]
	switch {
	case hasPrefix(op, "s_mov_b32", "v_mov_b32"):
		c.copy(operands[1:])
	case hasPrefix(op, "s_add_", "s_addk_", "v_add_nc_u32", "v_add_u32", "v_add_co_u32"):
		c.step(lastTwo)
	}
}

package isa

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var appleInstruction = regexp.MustCompile(`^\s*([0-9a-f]+): [0-9a-f]+ +(.*)`)

// Apple reads the first disassembly in what Honeykrisp prints. A second one is the kernel's preamble.
// Its ifs only set masks, so their arms are found by their nesting.
func Apple(listing string, w Widths) *Program {
	p := newProgram(w)
	var open []int // the ifs and elses that wait for their end
	endsLoop := false
	for line := range strings.Lines(listing) {
		m := appleInstruction.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		address, _ := strconv.ParseInt(m[1], 16, 64)
		if address == 0 && len(p.instructions) > 0 {
			break
		}
		p.mark(fmt.Sprint(address))
		parts := words(strings.NewReplacer("$", "", "^", "").Replace(m[2]))
		op, operands, at := parts[0], parts[1:], len(p.instructions)
		if (op == "else" || op == "pop_exec" && !endsLoop) && len(open) > 0 {
			end := at
			if op == "else" {
				end++
			}
			p.labels[p.instructions[open[len(open)-1]].label], open = end, open[:len(open)-1]
		}
		switch op {
		case "if":
			p.emitFlow(branch, fmt.Sprint("if ", at))
			open = append(open, at)
		case "else":
			p.emitFlow(jump, fmt.Sprint("else ", at))
			open = append(open, at)
		case "jmp_any":
			p.emitFlow(branch, fmt.Sprint(address+int64(number(operands[0]))))
		default:
			p.emitApple(op, operands)
		}
		p.instructions[at].countApple(op, operands)
		endsLoop = op == "jmp_any"
	}
	return p
}

func (p *Program) emitApple(op string, operands []string) {
	switch width := p.widths.Subgroup; op {
	case "wait":
		p.emit(Wait, 0)
	case "barrier", "memory_barrier":
		p.emit(Barrier, 0)
	case "stop":
		p.emitFlow(stop, "")
	case "pop_exec", "while", "break", "jmp_none":
		p.emit(Scalar, 0)
	case "ffma", "fmul", "hfma", "hmul":
		p.emitMultiply(inFloats, op, width, 1, some(operands, 1, 2))
	case "lload", "lstore":
		p.emit(Shared, width)
	case "stack_load", "stack_store":
		p.emit(Local, width)
	case "store":
		p.emit(Global, width)
	case "load":
		in := p.emit(Global, width)
		if at := slices.IndexFunc(operands, func(o string) bool { return o == "i8" || o == "i16" || o == "i32" }); at >= 0 {
			in.Loaded = float64(width * number(operands[at][1:]) / 8 * len(operands[at+1]))
		}
	default:
		p.emitVector(op, width)
	}
}

func (c *counting) countApple(op string, operands []string) {
	if len(operands) < 2 || strings.Contains(op, "store") {
		return
	}
	if op == "while" || op == "if" || op == "break" {
		c.compare(strings.TrimLeft(operands[len(operands)-1], "usi"), operands[:2])
		return
	}
	c.writes = operands[0]
	switch op {
	case "mov":
		c.copy(operands[1:])
	case "iadd":
		c.step(operands[1:])
	}
}

package isa

import (
	"regexp"
	"strings"
)

var (
	intelInstruction = regexp.MustCompile(`^(\([^)]*\) +)?([a-z0-9]+)([a-z0-9. ]*)\((\d+)\)([^{]*)`)
	intelSystolic    = regexp.MustCompile(`(\d+)x(\d+)`)
	intelResponse    = regexp.MustCompile(`(?:dst_len =|rlen) (\d+)`)
	intelBytes       = regexp.MustCompile(`byte scattered read, bti \d+, (\d+)`)
	intelSurface     = regexp.MustCompile(`(?:bti|Surface =) (\d+)`)
	intelRelations   = map[string]string{"l": "lt", "le": "le", "g": "gt", "ge": "ge"}
)

// Intel reads the assembly of ANV's compiler. Each instruction has a width of its own.
func Intel(listing string, w Widths) *Program {
	p := newProgram(w)
	sendWidth := 0
	for line := range strings.Lines(listing) {
		line = strings.TrimSpace(line)
		if strings.Contains(line, "MsgDesc:") {
			p.emitMessage(line, sendWidth)
		} else if label, isLabel := strings.CutSuffix(line, ":"); isLabel {
			p.mark(label)
		} else if m := intelInstruction.FindStringSubmatch(line); m != nil && hasPrefix(m[2], "send") {
			sendWidth = number(m[4]) // the next line says what it is
		} else if m != nil {
			p.emitIntel(m[1] != "", m[2], m[3], number(m[4]), strings.Fields(m[5]))
		}
	}
	return p
}

func (p *Program) emitIntel(isPredicated bool, op, modifiers string, width int, operands []string) {
	leap := jump
	if isPredicated {
		leap = branch
	}
	values, types := intelOperands(operands)
	isFloat := len(types) > 0 && strings.HasSuffix(types[0], "F")
	switch {
	case op == "sync" || op == "nop":
		p.emit(Wait, 0)
	case op == "if":
		p.emitFlow(branch, operands[1])
	case op == "else":
		p.emitFlow(jump, operands[1])
	case op == "while":
		p.emitFlow(leap, operands[1])
		for label, at := range p.labels { // a break names its loop's while, and goes past it
			if at == len(p.instructions)-1 && !strings.HasPrefix(label, "past ") {
				p.mark("past " + label)
			}
		}
	case op == "break":
		p.emitFlow(leap, "past "+operands[3])
	case op == "cont":
		p.emitFlow(leap, operands[3])
	case op == "endif" || op == "halt":
		p.emit(Scalar, 0)
	case op == "dpas":
		shape, inWord := intelSystolic.FindStringSubmatch(modifiers), 2
		if strings.HasSuffix(types[len(types)-1], "B") {
			inWord = 4
		}
		p.emitMatrix(number(shape[1]) * number(shape[2]) * inWord * width)
	case op == "dp4a":
		p.emitMultiply(inDots, op, width, 4, some(values, 2, 2))
	case op == "mad" && isFloat:
		p.emitMultiply(inFloats, op, width, 1, some(values, 2, 2))
	case op == "mul" && isFloat:
		p.emitMultiply(inFloats, op, width, 1, some(values, 1, 2))
	default:
		kind := Vector
		if width == 1 {
			kind = Scalar
		}
		p.emit(kind, width).countIntel(op, modifiers, values)
	}
}

// intelOperands splits such as g5<1,1,0>F and 0x10UD into values and types.
func intelOperands(operands []string) (values, types []string) {
	for _, o := range operands {
		value, region, isRegister := strings.Cut(o, "<")
		if _, kind, _ := strings.Cut(region, ">"); isRegister {
			values, types = append(values, value), append(types, kind)
		} else if isNumber(o) {
			value = strings.TrimRight(o, "UDWHFQV")
			values, types = append(values, value), append(types, o[len(value):])
		}
	}
	return values, types
}

func (c *counting) countIntel(op, modifiers string, values []string) {
	if len(values) < 2 {
		return
	}
	c.writes = values[0]
	switch op {
	case "mov":
		c.copy(values[1:])
	case "add":
		c.step(values[1:])
	case "cmp":
		relation, _, _ := strings.Cut(strings.TrimPrefix(modifiers, "."), ".")
		c.compare(intelRelations[relation], values[1:])
	}
}

func (p *Program) emitMessage(message string, width int) {
	const sharedSurface, scratchSurface = "254", "253"
	surface := ""
	if m := intelSurface.FindStringSubmatch(message); m != nil {
		surface = m[1]
	}
	switch has := func(part string) bool { return strings.Contains(message, part) }; {
	case has("EOT"):
		p.emitFlow(stop, "")
	case has("fence") || hasPrefix(message, "gateway"):
		p.emit(Barrier, 0)
	case hasPrefix(message, "slm") || surface == sharedSurface:
		p.emit(Shared, width)
	case has(" ss )") || surface == scratchSurface && !has("A64"):
		p.emit(Local, width)
	default:
		p.emit(Global, width).Loaded = p.intelLoadBytes(message)
	}
}

// intelLoadBytes goes by the registers of the response, in which narrow values take a word each.
func (p *Program) intelLoadBytes(message string) float64 {
	response := intelResponse.FindStringSubmatch(message)
	if response == nil {
		return 0
	}
	each := 4
	if m := intelBytes.FindStringSubmatch(message); m != nil {
		each = 1 << (number(m[1]) >> 2 & 3)
	} else if strings.Contains(message, "d16u32") {
		each = 2
	} else if strings.Contains(message, "d8u32") {
		each = 1
	}
	return float64(number(response[1]) * p.widths.Narrowest * each)
}

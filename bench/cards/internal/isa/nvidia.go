package isa

import (
	"regexp"
	"slices"
	"strings"
)

var (
	nvidiaShape = regexp.MustCompile(`m(\d+)n(\d+)k(\d+)`)
	nvidiaBits  = regexp.MustCompile(`\.[biu](\d+)$`)
)

// NVIDIA reads NAK's listing, which has a line for each machine instruction.
func NVIDIA(listing string, w Widths) *Program {
	p := newProgram(w)
	for line := range strings.Lines(listing) {
		line, _, _ = strings.Cut(line, "//")
		parts := words(line)
		switch {
		case len(parts) == 0 || parts[0] == "}":
			continue
		case hasPrefix(parts[0], "block"):
			p.mark(parts[2])
			continue
		}
		isPredicated, result := hasPrefix(parts[0], "@"), ""
		if isPredicated {
			parts = parts[1:]
		}
		if at := slices.Index(parts, "="); at > 0 {
			result, parts = parts[0], parts[at+1:]
		}
		p.emitNVIDIA(isPredicated, result, parts[0], parts[1:])
	}
	return p
}

func (p *Program) emitNVIDIA(isPredicated bool, result, op string, operands []string) {
	width := p.widths.Subgroup
	name, modifiers, _ := strings.Cut(op, ".")
	switch {
	case name == "nop":
		p.emit(Wait, 0)
	case name == "bar" || name == "membar" || name == "cctl":
		p.emit(Barrier, 0)
	case name == "bra" && !isPredicated && operands[0] == "pT":
		p.emitFlow(jump, operands[1])
	case name == "bra":
		p.emitFlow(branch, operands[len(operands)-1])
	case name == "exit" && !isPredicated:
		p.emitFlow(stop, "")
	case name == "hmma" || name == "imma":
		shape := nvidiaShape.FindStringSubmatch(op)
		p.emitMatrix(number(shape[1]) * number(shape[2]) * number(shape[3]))
	case name == "idp4":
		p.emitMultiply(inDots, op, width, 4, some(operands, 0, 2))
	case name == "hfma2" || name == "hmul2":
		p.emitMultiply(inFloats, op, width, 2, some(operands, 0, 2))
	case name == "ffma" || name == "fmul":
		p.emitMultiply(inFloats, op, width, 1, some(operands, 0, 2))
	case name == "ldsm" || hasPrefix(modifiers, "shared"):
		p.emit(Shared, width)
	case hasPrefix(modifiers, "local"):
		p.emit(Local, width)
	case hasPrefix(modifiers, "global"):
		in := p.emit(Global, width)
		if bits := nvidiaBits.FindStringSubmatch(op); name == "ld" && bits != nil {
			in.Loaded = float64(width * number(bits[1]) / 8)
		}
	case hasPrefix(result, "u") || hasPrefix(name, "bssy", "bsync", "bclear", "break", "exit"):
		p.emit(Scalar, 0)
	default:
		p.emitVector(op, width)
	}
	c := &p.instructions[len(p.instructions)-1].counting
	c.writes = result
	switch name {
	case "mov", "r2ur":
		c.copy(operands)
	case "iadd3":
		c.step(slices.DeleteFunc(operands, func(o string) bool { return o == "rZ" }))
	case "isetp":
		c.compare(modifiers[:2], some(operands, 0, 2))
	}
}

package isa

import (
	"regexp"
	"strings"
)

var (
	qualcommRepeat   = regexp.MustCompile(`\(rpt(\d+)\)`)
	qualcommSample   = regexp.MustCompile(`\([suf](\d+)\)\(([xyzw]+)\)`)
	qualcommFlag     = regexp.MustCompile(`\([a-z][a-z0-9]*\)`)
	qualcommBits     = regexp.MustCompile(`\.[suf](\d+)(?:\.(\d))?`)
	qualcommConstant = regexp.MustCompile(`^@const\(c(\d+)\.x\)(.*)`)
	qualcommUniform  = regexp.MustCompile(`^(h?r(4[89]|5\d)|up0)\.`)
)

// Qualcomm reads ir3's assembly. Predicated instructions count as executed.
func Qualcomm(listing string, w Widths) *Program {
	p := newProgram(w)
	constants := map[string]string{}
	for line := range strings.Lines(listing) {
		if m := qualcommConstant.FindStringSubmatch(line); m != nil {
			for i, value := range some(words(m[2]), 0, 4) {
				constants["c"+m[1]+"."+"xyzw"[i:i+1]] = value
			}
		}
		code, _, _ := strings.Cut(line, ";")
		parts := words(qualcommFlag.ReplaceAllString(code, " "))
		if len(parts) == 0 || hasPrefix(parts[0], "@", "Native") {
			continue
		}
		if label, isLabel := strings.CutSuffix(parts[0], ":"); isLabel {
			p.mark("#" + label)
			continue
		}
		for i, part := range parts {
			if value, isConstant := constants[part]; isConstant {
				parts[i] = value
			}
		}
		p.emitQualcomm(parts[0], parts[1:], code)
		if repeat := qualcommRepeat.FindStringSubmatch(code); repeat != nil {
			p.repeat(1 + number(repeat[1]))
		}
	}
	return p
}

func (p *Program) emitQualcomm(op string, operands []string, line string) {
	width := p.widths.Subgroup
	name, _, _ := strings.Cut(op, ".")
	switch {
	case name == "nop":
		p.emit(Wait, 0)
	case name == "bar" || name == "fence" || name == "ccinv":
		p.emit(Barrier, 0)
	case name == "end":
		p.emitFlow(stop, "")
	case name == "jump":
		p.emitFlow(jump, operands[0])
	case len(operands) > 0 && hasPrefix(operands[len(operands)-1], "#"):
		p.emitFlow(branch, operands[len(operands)-1])
	case name == "dp4acc":
		p.emitMultiply(inDots, op, width, 4, some(operands, 1, 2))
	case hasPrefix(op, "mad.f", "mul.f"):
		p.emitMultiply(inFloats, op, width, 1, some(operands, 1, 2))
	case name == "ldl" || name == "stl":
		p.emit(Shared, width)
	case name == "ldp" || name == "stp":
		p.emit(Local, width)
	case name == "isam" || name == "ldib" || name == "ldg":
		p.emit(Global, width).Loaded = float64(width * qualcommLoadBytes(op, operands, line))
	case name == "stib" || name == "stg":
		p.emit(Global, width)
	case len(operands) == 0 || qualcommUniform.MatchString(operands[0]):
		p.emit(Scalar, 0)
	default:
		p.emitVector(op, width)
	}
	if len(operands) < 2 || hasPrefix(name, "st") {
		return
	}
	c := &p.instructions[len(p.instructions)-1].counting
	c.writes = operands[0]
	switch name {
	case "mov":
		c.copy(operands[1:])
	case "add":
		c.step(operands[1:])
	case "cmps":
		c.compare(op[len(op)-2:], operands[1:])
	}
}

func qualcommLoadBytes(op string, operands []string, line string) int {
	if m := qualcommSample.FindStringSubmatch(line); m != nil {
		return number(m[1]) / 8 * len(m[2])
	}
	m := qualcommBits.FindStringSubmatch(op)
	if m == nil {
		return 0
	}
	if m[2] == "" {
		m[2] = operands[len(operands)-1]
	}
	return number(m[1]) / 8 * number(m[2])
}

// Package isa reads the machine code that Mesa's compilers print, and counts one turn of its main loop.
// docs/cards.md states the method.
package isa

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Kind is a class of instructions.
type Kind uint8

// The kinds. A Wait only holds the subgroup back, and is left out of [Mix.Issued].
const (
	Matrix   Kind = iota
	Multiply      // two variables, with or without a sum
	Vector        // any other arithmetic
	Scalar        // once for the subgroup, and branches
	Shared
	Global
	Local // spills and private arrays
	Barrier
	Wait
	Kinds
)

func (k Kind) String() string {
	return [Kinds]string{"matrix", "multiply", "vector", "scalar", "shared", "global", "local", "barrier", "wait"}[k]
}

// Widths are in invocations: of the kernel's subgroups, and of the narrowest that the card has.
type Widths struct{ Subgroup, Narrowest int }

// unit is a way to multiply, from the weakest on.
type unit uint8

const (
	inFloats unit = iota
	inDots        // of integers
	inMatrices
	units
)

// Mix is what one subgroup executes.
type Mix struct {
	Counts [Kinds]float64
	// Issued weighs each instruction by the invocations that it occupies, and by no fewer than the narrowest subgroup.
	Issued float64
	// Loaded is the bytes read from global memory.
	Loaded float64
	// Of the multiplications, openEnded are in inner loops whose trip counts do not show, and bare add to no sum.
	multiplications, openEnded [units]float64
	bare                       float64
	// guardsLoads says that a branch inside may load less.
	guardsLoads bool
	// shuffles says that, in some arm, invocations exchange values without shared memory.
	shuffles bool
}

func (m *Mix) add(other Mix, times float64) {
	for k, n := range other.Counts {
		m.Counts[k] += times * n
	}
	for u := range units {
		m.multiplications[u] += times * other.multiplications[u]
		m.openEnded[u] += times * other.openEnded[u]
	}
	m.Issued += times * other.Issued
	m.Loaded += times * other.Loaded
	m.bare += times * other.bare
	m.guardsLoads = m.guardsLoads || other.guardsLoads
	m.shuffles = m.shuffles || other.shuffles
}

// strongest is the unit that does the real work. Beside it, the weaker ones only apply scales.
func (m Mix) strongest() unit {
	u := inMatrices
	for u > inFloats && m.multiplications[u] == 0 {
		u--
	}
	return u
}

func (m Mix) multiplyAdds() float64 {
	return m.multiplications[inFloats] - m.bare + m.multiplications[inDots] + m.multiplications[inMatrices]
}

type flow uint8

const (
	onward flow = iota
	branch      // to the label, or onward
	jump
	stop
)

type instruction struct {
	Mix
	flow  flow
	label string
	counting
}

// Program is the machine code of one kernel.
type Program struct {
	widths       Widths
	instructions []instruction
	labels       map[string]int
}

// Parser reads one compiler's listing.
type Parser func(listing string, widths Widths) *Program

func newProgram(w Widths) *Program { return &Program{widths: w, labels: map[string]int{}} }

func (p *Program) mark(label string) { p.labels[label] = len(p.instructions) }

// emit adds an instruction that occupies so many invocations.
func (p *Program) emit(kind Kind, width int) *instruction {
	var in instruction
	in.Counts[kind] = 1
	switch kind {
	case Wait:
	case Matrix, Scalar, Barrier:
		in.Issued = float64(p.widths.Narrowest)
	default:
		in.Issued = float64(max(width, p.widths.Narrowest))
	}
	p.instructions = append(p.instructions, in)
	return &p.instructions[len(p.instructions)-1]
}

// emitMultiply adds an instruction with some multiplications in each invocation. One by a constant is no part of a product.
func (p *Program) emitMultiply(u unit, op string, width, each int, factors []string) {
	if slices.ContainsFunc(factors, isNumber) {
		p.emit(Vector, width)
		return
	}
	in := p.emit(Multiply, width)
	if in.multiplications[u] = float64(width * each); strings.Contains(op, "mul") {
		in.bare = in.multiplications[u]
	}
}

var shuffle = regexp.MustCompile(`dpp|swizzle|permute|permlane|shfl|shuffle`)

func (p *Program) emitVector(op string, width int) {
	p.emit(Vector, width).shuffles = shuffle.MatchString(op)
}

func (p *Program) emitMatrix(multiplications int) {
	p.emit(Matrix, 0).multiplications[inMatrices] = float64(multiplications)
}

func (p *Program) emitFlow(f flow, label string) {
	in := p.emit(Scalar, 0)
	in.flow, in.label = f, label
}

// repeat makes the last instruction count so many times.
func (p *Program) repeat(times int) {
	last := &p.instructions[len(p.instructions)-1]
	last.add(last.Mix, float64(times-1))
}

// Whole counts every instruction once.
func (p *Program) Whole() (m Mix) {
	for _, in := range p.instructions {
		m.add(in.Mix, 1)
	}
	return m
}

func isNumber(operand string) bool {
	operand = strings.TrimLeft(operand, "-(")
	return operand != "" && operand[0] >= '0' && operand[0] <= '9'
}

// number gives zero for what is not one.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func words(line string) []string { return strings.Fields(strings.ReplaceAll(line, ",", " ")) }

// some returns up to n operands from an index on.
func some(operands []string, from, n int) []string {
	return operands[min(from, len(operands)):min(from+n, len(operands))]
}

func hasPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

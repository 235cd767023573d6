// Package isa reads the machine code that Mesa's compilers print, and counts one turn of its main loop.
// docs/cards.md states the method.
package isa

import (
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

// Mix is what one subgroup executes.
type Mix struct {
	Counts [Kinds]float64
	// Issued weighs each instruction by the invocations that it occupies, and by no fewer than the narrowest subgroup.
	Issued float64
	// These count multiplications: by matrix units, in integer dot products, and of floats.
	InMatrices, InDots, InFloats float64
	// Loaded is the bytes read from global memory.
	Loaded float64
	// bareMultiplies counts the Multiply instructions that add nothing.
	bareMultiplies float64
	// openEnded counts the multiplications in inner loops whose trip counts do not show.
	openEnded float64
}

func (m *Mix) add(other Mix, times float64) {
	for k, n := range other.Counts {
		m.Counts[k] += times * n
	}
	m.Issued += times * other.Issued
	m.InMatrices += times * other.InMatrices
	m.InDots += times * other.InDots
	m.InFloats += times * other.InFloats
	m.Loaded += times * other.Loaded
	m.bareMultiplies += times * other.bareMultiplies
	m.openEnded += times * other.openEnded
}

// accumulations counts the instructions that multiply and add.
func (m Mix) accumulations() float64 { return m.Counts[Matrix] + m.Counts[Multiply] - m.bareMultiplies }

// Multiplications counts those of every unit.
func (m Mix) Multiplications() float64 { return m.InMatrices + m.InDots + m.InFloats }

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

// emitMultiply adds an instruction with some multiplications in each invocation, and returns it and their number.
// One by a constant is no part of a product.
func (p *Program) emitMultiply(width, each int, factors []string) (*instruction, float64) {
	for _, f := range factors {
		if isNumber(f) {
			return p.emit(Vector, width), 0
		}
	}
	return p.emit(Multiply, width), float64(width * each)
}

func (p *Program) emitFloats(op string, width, each int, factors []string) {
	in, n := p.emitMultiply(width, each, factors)
	if in.InFloats = n; n > 0 && strings.Contains(op, "mul") {
		in.bareMultiplies = 1
	}
}

func (p *Program) emitDots(width, each int, factors []string) {
	in, n := p.emitMultiply(width, each, factors)
	in.InDots = n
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

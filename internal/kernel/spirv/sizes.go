package spirv

import (
	"errors"
	"fmt"
	"slices"
)

const (
	opExecutionModeID, localSizeIDMode = 331, 38
	opSpecConstantOp                   = 52
	// maxVisits is far above what real constants and types take, and stops those that never end.
	maxVisits = 1 << 20
	maxDepth  = 256
	// maxBytes stands for any size that no device allows.
	maxBytes = 1 << 40
)

var (
	errComputed = errors.New("a size in the module is computed from constants in a way that is not supported")
	errEndless  = fmt.Errorf("the module's types or constants are over the limit of %d levels or %d parts", maxDepth, maxVisits)
)

// visit counts a step into a type or a constant. Once it is false it stays so, and Reflect fails.
func (p *parser) visit(depth int) bool {
	if p.visits++; depth > maxDepth {
		p.visits += maxVisits
	}
	return p.visits <= maxVisits
}

// arithmetic is the operations on specialization constants that sizes are made with, by opcode.
var arithmetic = map[uint32]func(a, b uint32) uint32{
	128: func(a, b uint32) uint32 { return a + b },
	130: func(a, b uint32) uint32 { return a - b },
	132: func(a, b uint32) uint32 { return a * b },
	134: func(a, b uint32) uint32 { return a / max(b, 1) },
	135: func(a, b uint32) uint32 { return uint32(int32(a) / max(int32(b), 1)) },
	194: func(a, b uint32) uint32 { return a >> b },
	196: func(a, b uint32) uint32 { return a << b },
}

// integer evaluates a constant with the caller's specialization.
func (p *parser) integer(id uint32) (int, error) {
	value, known := p.evaluate(id, 0)
	if p.visits > maxVisits {
		return 0, errEndless
	} else if !known {
		return 0, errComputed
	}
	return int(min(value, 1<<31-1)), nil
}

func (p *parser) evaluate(id uint32, depth int) (value uint32, known bool) {
	in := p.definition(id)
	if !p.visit(depth) {
		return 0, false
	}
	switch o := in.operands; {
	case in.op == opConstant || in.op == opSpecConstant:
		if spec, ok := p.decoration(id, specID); ok {
			if value, given := p.constants[spec]; given {
				return value, true
			}
		}
		return o[2], true
	case in.op != opSpecConstantOp || len(o) != 5:
	case o[2] == opCompositeExtract:
		if vector := p.definition(o[3]); int64(o[4]) < int64(len(vector.operands)-2) {
			return p.evaluate(vector.operands[2+o[4]], depth+1)
		}
	case arithmetic[o[2]] != nil:
		a, aKnown := p.evaluate(o[3], depth+1)
		b, bKnown := p.evaluate(o[4], depth+1)
		return arithmetic[o[2]](a, b), aKnown && bKnown
	}
	return 0, false
}

// checkConstants refuses a value for a specialization constant that is not 32 bits wide.
func (p *parser) checkConstants() error {
	for _, in := range p.instructions {
		id, isSpecialized := p.decoration(in.result, specID)
		if _, given := p.constants[id]; given && isSpecialized && in.op == opSpecConstant {
			if bytes := p.leastBytes(in.resultType, 0); bytes != 4 {
				return fmt.Errorf("the specialization constant %d has %d bits, and only those of 32 can be set", id, 8*bytes)
			}
		}
	}
	return nil
}

func (p *parser) localSize(function uint32) (size [3]int, err error) {
	var ids []uint32
	for _, in := range p.instructions {
		switch o := in.operands; {
		case len(o) != 5:
		case in.op == opExecutionMode && o[0] == function && o[1] == localSizeMode:
			for i, n := range o[2:] {
				size[i] = int(min(n, 1<<31-1))
			}
		case in.op == opExecutionModeID && o[0] == function && o[1] == localSizeIDMode:
			ids = o[2:]
		// The built-in constant comes later in a module, and overrides the modes.
		case in.op == opConstantComposite || in.op == opSpecConstantComposite:
			if which, _ := p.decoration(o[1], builtIn); which == workgroupSizeBuiltIn {
				ids = o[2:]
			}
		}
	}
	for i, id := range ids {
		if size[i], err = p.integer(id); err != nil {
			return size, err
		}
	}
	if slices.Min(size[:]) <= 0 {
		return size, fmt.Errorf("the module's workgroup size is %v", size)
	}
	return size, nil
}

// leastBytes is how far a type certainly reaches. An array of unknown length counts as empty.
func (p *parser) leastBytes(id uint32, depth int) (bytes int64) {
	t := p.definition(id)
	if !p.visit(depth) {
		return 0
	}
	times := func(size, count int64) int64 { return int64(min(float64(size)*float64(count), maxBytes)) }
	switch o := t.operands; t.op {
	case opTypeInt, opTypeFloat:
		return int64(o[1] / 8)
	case opTypeVector, opTypeMatrix:
		return times(p.leastBytes(o[1], depth+1), int64(o[2]))
	case opTypeArray:
		if count, _ := p.integer(o[2]); count > 0 {
			element := p.leastBytes(o[1], depth+1)
			stride, _ := p.decoration(id, arrayStride)
			return times(max(int64(stride), element), int64(count-1)) + element
		}
	case opTypeStruct:
		for i, field := range o[1:] {
			at, isLaidOut := p.decorations[decoration{member{id, uint32(i)}, offset}]
			if size := p.leastBytes(field, depth+1); !isLaidOut {
				bytes += size
			} else if size > 0 {
				bytes = max(bytes, int64(at)+size)
			}
		}
	}
	return min(bytes, maxBytes)
}

package spirv

import (
	"cmp"
	"fmt"
	"slices"
)

const (
	opExecutionModeID, localSizeIDMode = 331, 38
	// boolBytes is what Vulkan counts for one in shared memory.
	boolBytes = 4
	// maxVisits is far above what real constants and types take, and stops those that never end.
	maxVisits = 1 << 20
	maxDepth  = 256
	// maxBytes stands for any size that no device allows.
	maxBytes = 1 << 40
)

var errEndless = fmt.Errorf("the module's types or constants are over the limit of %d levels or %d parts", maxDepth, maxVisits)

// visit counts a step into a type or a constant. Once it is false it stays so, and Reflect fails.
func (p *parser) visit(depth int) bool {
	if p.visits++; depth > maxDepth {
		p.visits += maxVisits
	}
	return p.visits <= maxVisits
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

// leastBytes is how far a type in a struct's member certainly reaches. An array without a length counts as empty.
func (p *parser) leastBytes(id uint32, in member, depth int) (bytes int64) {
	t := p.definition(id)
	if !p.visit(depth) {
		return 0
	}
	switch o := t.operands; t.op {
	case opTypeInt, opTypeFloat:
		return int64(o[1] / 8)
	case opTypeBool:
		return boolBytes
	case opTypePointer:
		return 8
	case opTypeVector, opTypeMatrix:
		element, columns, rows := p.grid(t, in)
		return int64((columns.count-1)*columns.stride+(rows.count-1)*rows.stride) + p.leastBytes(element, in, depth+1)
	case opTypeArray:
		count, err := p.integer(o[2])
		if p.sizeErr = cmp.Or(p.sizeErr, err); count > 0 {
			element := p.leastBytes(o[1], in, depth+1)
			stride, _ := p.decoration(id, arrayStride)
			return int64(min(float64(max(int64(stride), element))*float64(count-1), maxBytes)) + element
		}
	case opTypeStruct:
		for i, field := range o[1:] {
			m := member{id, uint32(i)}
			at, isLaidOut := p.decorations[decoration{m, offset}]
			if size := p.leastBytes(field, m, depth+1); !isLaidOut {
				bytes += size
			} else if size > 0 {
				bytes = max(bytes, int64(at)+size)
			}
		}
	}
	return min(bytes, maxBytes)
}

func (p *parser) addShared(m *Module, variable instruction) {
	of := p.pointee(variable.result)
	bytes := p.leastBytes(of, member{}, 0)
	if _, overlays := p.decoration(of, blockDecoration); overlays { // all such blocks start at the same byte
		m.SharedBytes = max(m.SharedBytes, bytes)
	} else {
		m.SharedBytes += bytes
	}
	m.ZeroesShared = m.ZeroesShared || len(variable.operands) > 3
}

func (p *parser) isEmptyArray(in instruction) bool {
	if in.op != opTypeArray {
		return false
	}
	count, err := p.integer(in.operands[2])
	return err == nil && count == 0
}

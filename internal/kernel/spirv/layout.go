package spirv

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

const (
	// maxPushBytes is far above any device's push constants.
	maxPushBytes = 1 << 16
	// A layout is cut after so many types or levels, by when a large array only repeats itself.
	mostParts, maxNesting = 1 << 14, 32

	rowMajor = 4
)

// Address is the Type of a pointer to a buffer.
const Address = "address"

// Scalar is one number in a block. Vectors, matrices, arrays and structs are flattened.
type Scalar struct {
	Name          string // empty if the module is stripped
	Type          string // as Go spells it: uint32, float32
	Offset, Bytes int
	// IsUnused says that the code certainly ignores it, and IsStoredThrough that it is an address to which the code certainly writes.
	IsUnused, IsStoredThrough bool
	// IsLater says that it follows another number of its vector or matrix.
	IsLater bool
}

// Layout is the numbers of a block, by offset.
type Layout struct {
	Fixed []Scalar
	// Repeated is the first element of a last array without a length, whose elements are Stride apart.
	Repeated []Scalar
	Stride   int
	// IsCut says that more follows Fixed than is listed.
	IsCut bool
}

type flattener struct {
	*parser
	Layout
	into    *[]Scalar
	visited int
	err     error
}

// layoutOf describes the block of a variable. An array of blocks is described by one.
func (p *parser) layoutOf(variable, block uint32) (Layout, error) {
	f := &flattener{parser: p}
	f.into = &f.Fixed
	used, isKnown := p.membersUsed(variable, block)
	for i, field := range p.definition(block).operands[1:] {
		m, first := member{block, uint32(i)}, len(f.Fixed)
		f.walk(field, m, p.names[m], int(p.decorations[decoration{m, offset}]), 1)
		for j := first; j < len(f.Fixed); j++ {
			f.Fixed[j].IsUnused = isKnown && !used[uint32(i)]
			f.Fixed[j].IsStoredThrough = j == first && p.storedThrough[member{variable, uint32(i)}]
		}
	}
	for _, scalars := range [][]Scalar{f.Fixed, f.Repeated} {
		slices.SortStableFunc(scalars, func(a, b Scalar) int { return cmp.Compare(a.Offset, b.Offset) })
	}
	return f.Layout, f.err
}

// walk adds the scalars of a type, which lies at a byte offset inside the struct member in.
func (f *flattener) walk(id uint32, in member, name string, at, depth int) {
	if f.visited++; f.visited > mostParts || depth > maxNesting || at < 0 || at > 1<<30 {
		f.IsCut = true
	}
	if f.IsCut || f.err != nil {
		return
	}
	switch t := f.definition(id); t.op {
	case opTypeInt, opTypeFloat, opTypePointer:
		*f.into = append(*f.into, scalarOf(t, name, at))
	case opTypeStruct:
		for i, field := range t.operands[1:] {
			m := member{id, uint32(i)}
			f.walk(field, m, f.names[m], at+int(f.decorations[decoration{m, offset}]), depth+1)
		}
	case opTypeVector, opTypeMatrix:
		element, columns, rows := f.grid(t, in)
		first := len(*f.into)
		for i := 0; i < columns.count*rows.count && !f.IsCut; i++ {
			f.walk(element, in, name, at+i/rows.count*columns.stride+i%rows.count*rows.stride, depth+1)
		}
		for i := first + 1; i < len(*f.into); i++ {
			(*f.into)[i].IsLater = true
		}
	case opTypeArray:
		stride, _ := f.decoration(id, arrayStride)
		count, err := f.integer(t.operands[2])
		for i := 0; i < count && !f.IsCut && f.err == nil; i++ {
			f.walk(t.operands[1], in, name, at+i*int(stride%(1<<28)), depth+1)
		}
		f.err = cmp.Or(f.err, err)
	case opTypeRuntimeArray:
		stride, _ := f.decoration(id, arrayStride)
		f.Stride, f.into = int(stride%(1<<28)), &f.Repeated
		f.walk(t.operands[1], in, name, at, depth+1)
	default:
		f.err = fmt.Errorf("the member at byte %d of a block is not a number", at)
	}
}

func scalarOf(t instruction, name string, at int) Scalar {
	if t.op == opTypePointer {
		return Scalar{Name: name, Type: Address, Offset: at, Bytes: 8}
	}
	kind, bits := "float", int(t.operands[1]%128)
	if t.op == opTypeInt {
		kind = []string{"uint", "int"}[t.operands[2]&1]
	}
	return Scalar{Name: name, Type: fmt.Sprint(kind, bits), Offset: at, Bytes: bits / 8}
}

// steps are so many numbers, some bytes apart.
type steps struct{ count, stride int }

// grid says where the numbers of a vector or a matrix are. A matrix has its order from the member that holds it, also through arrays.
func (p *parser) grid(t instruction, in member) (element uint32, columns, rows steps) {
	const mostComponents = 16
	columns.count = 1
	if t.op == opTypeMatrix {
		columns.count, t = int(min(t.operands[2], mostComponents)), p.definition(t.operands[1])
	}
	if t.op != opTypeVector {
		return 0, steps{}, steps{}
	}
	element, rows.count = t.operands[1], int(min(t.operands[2], mostComponents))
	if e := p.definition(element); e.op == opTypeInt || e.op == opTypeFloat {
		rows.stride = int(e.operands[1] % 128 / 8)
	} else {
		rows.stride = boolBytes
	}
	columns.stride = cmp.Or(int(p.decorations[decoration{in, matrixStride}]%(1<<20)), rows.count*rows.stride)
	if _, isRowMajor := p.decorations[decoration{in, rowMajor}]; isRowMajor && columns.count > 1 {
		columns.stride, rows.stride = rows.stride, columns.stride
	}
	return element, columns, rows
}

// membersUsed finds those of a variable's block that the code reaches, unless it takes the block whole.
func (p *parser) membersUsed(variable, block uint32) (used map[uint32]bool, isKnown bool) {
	if p.pointee(variable) != block {
		return nil, false
	}
	used = map[uint32]bool{}
	for _, in := range p.users[variable] {
		index, isConstant := p.firstIndex(*in)
		if used[index] = true; !isConstant {
			return nil, false
		}
	}
	return used, true
}

// firstIndex is that of an access chain, if it is a plain constant.
func (p *parser) firstIndex(in instruction) (index uint32, isConstant bool) {
	if in.op != opAccessChain && in.op != opInBoundsAccessChain || len(in.operands) < 4 || p.definition(in.operands[3]).op != opConstant {
		return 0, false
	}
	return p.definition(in.operands[3]).operands[2], true
}

// pointee is the type that a pointer points to, or zero.
func (p *parser) pointee(pointer uint32) uint32 {
	if t := p.definition(p.definition(pointer).resultType); t.op == opTypePointer {
		return t.operands[2]
	}
	return 0
}

func (p *parser) readPush(m *Module, variable, block uint32) error {
	if p.hasPush {
		return errors.New("the module has more than one block of push constants")
	}
	if p.hasPush = true; p.definition(block).op != opTypeStruct {
		return errors.New("the module is damaged: its push constants are no struct")
	}
	layout, err := p.layoutOf(variable, block)
	for _, s := range layout.Fixed {
		m.PushBytes = max(m.PushBytes, (s.Offset+s.Bytes+3)&^3)
	}
	if m.Push = layout.Fixed; layout.IsCut || layout.Repeated != nil || m.PushBytes > maxPushBytes {
		return cmp.Or(err, errors.New("the module's push constants are too large"))
	}
	return err
}

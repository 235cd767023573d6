package golang

import (
	"fmt"
	"go/token"
	"slices"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

type space uint8

const (
	inVariable space = iota
	inTable          // a package's variable, which is constant
	inShared
	inBuffer
)

// memory is a variable, or the buffer of a slice parameter.
type memory struct {
	space space
	name  string
	// loops counts those that it was declared in.
	loops  int
	buffer ir.Buffer
	// rows is set for a buffer that is used by row.
	rows *rows
}

// place is what a pointer points to. It is always inside its memory, even after a failed check.
type place struct {
	*shape
	memory *memory
	// In a buffer it is at a sum of bytes. Elsewhere it is the one numbered index of its shape in some stores.
	address address
	stores  []store
	index   ir.Value
	// isRow says that it is one of the buffer's own elements, and not a part of one.
	isRow bool
}

// store is the memory of one column.
type store interface {
	get(index ir.Value) leaf
	set(index ir.Value, l leaf, at token.Pos)
}

type scalarStore struct{ ir.Var }

func (s scalarStore) get(ir.Value) leaf                   { return leaf{Value: s.Get()} }
func (s scalarStore) set(_ ir.Value, l leaf, _ token.Pos) { s.Set(l.Value) }

type arrayStore struct{ ir.Shared }

func (s arrayStore) get(index ir.Value) leaf                 { return leaf{Value: s.Get(index)} }
func (s arrayStore) set(index ir.Value, l leaf, _ token.Pos) { s.Set(index, l.Value) }

func (c *compiler) newPlace(s *shape, in space, name string, newStore func(i int, of column) store) place {
	p := place{shape: s, memory: &memory{space: in, name: name, loops: c.loops}, index: c.k.Word(0)}
	for i, of := range s.columns {
		of.count = max(of.count, 1)
		p.stores = append(p.stores, newStore(i, of))
	}
	return p
}

// newVariable has any contents.
func (c *compiler) newVariable(s *shape, name string) place {
	return c.newPlace(s, inVariable, name, func(_ int, of column) store {
		switch {
		case of.class != numberClass:
			return c.newReferenceStore(of.shape)
		case of.count == 1:
			return scalarStore{c.k.Var(c.k.Const(of.kind(), ir.N(0)))}
		}
		return arrayStore{c.k.NewPrivate(of.kind(), of.count, nil)}
	})
}

func (c *compiler) variableWith(v value, name string, at token.Pos) place {
	p := c.newVariable(v.shape, name)
	c.store(p, v, at)
	return p
}

// mostUnrolled is the longest array that is zeroed without a loop, which would keep it out of the registers.
const mostUnrolled = 64

func (c *compiler) zeroedVariable(s *shape, name string) place {
	p := c.newVariable(s, name)
	for i, of := range s.columns {
		array, isArray := p.stores[i].(arrayStore)
		if isArray && of.count > mostUnrolled {
			c.k.For(c.k.Word(0), ir.N(of.count), ir.N(1), func(at ir.Value) { array.Set(at, ir.N(0)) })
		}
		for at := 0; isArray && of.count <= mostUnrolled && at < of.count; at++ {
			array.Set(ir.N(at), ir.N(0))
		}
	}
	return p
}

func (p place) field(i int) place {
	f := p.fields[i]
	if p.shape, p.address.bytes, p.isRow = f.shape, p.address.bytes+f.offset, false; p.stores != nil {
		p.stores = p.stores[f.column:][:len(f.columns)]
	}
	return p
}

// first is the first element of an array.
func (p place) first() place {
	if p.memory.space != inBuffer {
		p.index = mulAdd(p.index, p.length, p.index.Like(ir.N(0)))
	}
	p.shape, p.isRow = p.element, false
	return p
}

// plus is the element that lies a U32 further on.
func (p place) plus(i ir.Value) place {
	if p.memory.space == inBuffer {
		p.address = p.address.plus(i, p.bytes)
	} else {
		p.index = mulAdd(i, 1, p.index)
	}
	return p
}

// orStart turns to the start of the memory unless something holds.
func (p place) orStart(holds ir.Value) place {
	if p.memory.space == inBuffer {
		unit := p.address.alignment()
		p.address = address{terms: []term{{ir.Where(holds, p.address.in(holds.Kernel(), unit), ir.N(0)), unit}}}
	} else {
		p.index = ir.Where(holds, p.index, ir.N(0))
	}
	return p
}

func (c *compiler) checkCopied(s *shape, at token.Pos) {
	if s.leaves > mostCopied {
		c.refuse(at, fmt.Sprintf("this copies all %d numbers of a %s", s.leaves, s.name), "use a pointer or a slice")
	}
}

func (p place) indexOf(in slot) ir.Value {
	return mulAdd(p.index, p.columns[in.column].count, p.index.Like(ir.N(in.index)))
}

func (c *compiler) load(p place, at token.Pos) value {
	if c.checkCopied(p.shape, at); p.memory.space == inBuffer {
		return c.loadBuffer(p)
	}
	v := value{p.shape, make([]leaf, p.leaves)}
	for i, in := range p.allSlots() {
		v.parts[i] = p.stores[in.column].get(p.indexOf(in))
	}
	return v
}

func (c *compiler) store(p place, v value, at token.Pos) {
	c.checkCopied(p.shape, at)
	toColumns := func() {
		for i, in := range p.allSlots() {
			p.stores[in.column].set(p.indexOf(in), v.parts[i], at)
		}
	}
	switch p.memory.space {
	case inVariable:
		toColumns()
	case inTable:
		c.refuse(at, "a kernel cannot change the package's variable "+p.memory.name, "pass a slice for the result")
	case inShared:
		c.unlessFailed(toColumns)
	case inBuffer:
		c.unlessFailed(func() { c.storeBuffer(p, v) })
	}
}

// referenceStore is a variable with a reference. What that leads to is settled by its first value, and only where in that may change.
type referenceStore struct {
	*compiler
	of                       *shape
	depth                    int // in loops
	first                    *reference
	unit                     int64 // of the offset in a buffer
	offset, length, capacity ir.Var
	// wasTakenForNil says that a loop read it before its first value, which the next turn would have to see.
	wasTakenForNil bool
}

func (c *compiler) newReferenceStore(of *shape) *referenceStore {
	none := c.k.Const(ir.I32, ir.N(0))
	return &referenceStore{compiler: c, of: of, depth: c.loops, offset: c.k.Var(c.k.Word(0)), length: c.k.Var(none), capacity: c.k.Var(none)}
}

func (s *referenceStore) get(ir.Value) leaf {
	if s.first == nil || s.first.place.memory == nil {
		s.wasTakenForNil = s.wasTakenForNil || s.first == nil && s.loops > s.depth
		return leaf{to: s.first}
	}
	r := *s.first
	if r.length, r.capacity, r.place.index = s.length.Get(), s.capacity.Get(), s.offset.Get(); r.place.memory.space == inBuffer {
		r.place.address = address{terms: []term{{r.place.index, s.unit}}}
	}
	return leaf{to: &r}
}

func (s *referenceStore) set(_ ir.Value, l leaf, at token.Pos) {
	r := l.to
	if r == nil {
		s.length.Set(ir.N(0))
		s.capacity.Set(ir.N(0))
		return
	}
	p := r.place
	if s.first == nil && s.wasTakenForNil && s.loops > s.depth {
		s.refuse(at, "the loop reads this "+s.of.name+" before it is given anything", "give it its first value before the loop, such as x[:0] for a slice")
	} else if s.first == nil {
		if s.first = r; p.memory != nil {
			s.unit = min(p.address.alignment(), alignmentOf(p.bytes))
		}
	}
	first := s.first.place
	switch {
	case r.function != s.first.function || r.axis != s.first.axis:
		s.refuse(at, "which function or thread a variable holds cannot change at run time", "use an if around the calls")
	case r.function != nil && r.function.loops > s.depth:
		s.refuse(at, "this keeps a function beyond its turn of the loop, which needs allocation", "keep the values that it needs, and make it after the loop")
	case p.memory == nil:
		return
	case p.memory != first.memory || p.isRow != first.isRow || !slices.Equal(p.stores, first.stores) || p.address.alignment() < s.unit:
		s.refuse(at, fmt.Sprintf("this %s is in %s, and was first in %s: it must stay in one memory, and one field of it", s.of.name, p.memory.name, first.memory.name),
			"use one array with an index for each half, or an if around its uses")
	case p.memory.space == inVariable && p.memory.loops > s.depth:
		s.refuse(at, "this keeps "+p.memory.name+" beyond its turn of the loop, which needs allocation", "declare it before the loop, or copy its value")
	case p.memory.space == inBuffer:
		s.offset.Set(p.address.in(s.k, s.unit))
	default:
		s.offset.Set(p.index)
	}
	if s.of.class == sliceClass {
		s.length.Set(r.length)
		s.capacity.Set(r.capacity)
	}
}

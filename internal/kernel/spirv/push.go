package spirv

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

const (
	// These are far above any device's push constants, and stop a module whose types never end.
	maxPushBytes = 1 << 16
	maxPushTypes = 1 << 14
	maxNesting   = 32
)

// Scalar is one number in the push constants. Vectors, arrays and structs are flattened.
type Scalar struct {
	Name   string // empty if the module is stripped
	Type   string // as Go spells it: uint32, float32
	Offset int
}

type flattener struct {
	*parser
	module  *Module
	visited int
}

func (p *parser) readPush(m *Module, block uint32) error {
	if p.hasPush {
		return errors.New("the module has more than one block of push constants")
	}
	p.hasPush = true
	f := flattener{parser: p, module: m}
	err := f.walk(block, member{}, "", 0, 0)
	slices.SortFunc(m.Push, func(a, b Scalar) int { return cmp.Compare(a.Offset, b.Offset) })
	return err
}

// walk adds the scalars of a type, which lies at a byte offset inside the struct member in.
func (f *flattener) walk(id uint32, in member, name string, at, depth int) error {
	if f.visited++; f.visited > maxPushTypes || depth > maxNesting || at < 0 || at > maxPushBytes {
		return errors.New("the module's push constants are too large")
	}
	t := f.definition(id)
	var count, stride int
	switch o := t.operands; t.op {
	case opTypeInt, opTypeFloat:
		f.addScalar(t, name, at)
		return nil
	case opTypeStruct:
		for i, field := range o[1:] {
			m := member{id, uint32(i)}
			if err := f.walk(field, m, f.names[m], at+int(f.decorations[decoration{m, offset}]), depth+1); err != nil {
				return err
			}
		}
		return nil
	case opTypeVector:
		if element := f.definition(o[1]); len(element.operands) > 1 {
			stride = int(element.operands[1] / 8)
		}
		count = int(o[2])
	case opTypeMatrix:
		count, stride = int(o[2]), int(f.decorations[decoration{in, matrixStride}])
	case opTypeArray:
		var err error
		if count, err = f.integer(o[2]); err != nil {
			return err
		}
		step, _ := f.decoration(id, arrayStride)
		stride = int(step)
	case opTypePointer:
		return fmt.Errorf("the push constant at byte %d is a pointer, and kernels cannot use buffer device addresses; bind the buffer", at)
	default:
		return fmt.Errorf("the push constant at byte %d is not a number", at)
	}
	for i := range count {
		if err := f.walk(t.operands[1], in, name, at+i*stride, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (f *flattener) addScalar(t instruction, name string, at int) {
	kind, bits := "float", int(t.operands[1]%128)
	if t.op == opTypeInt {
		kind = []string{"uint", "int"}[t.operands[2]&1]
	}
	f.module.Push = append(f.module.Push, Scalar{Name: name, Type: fmt.Sprint(kind, bits), Offset: at})
	f.module.PushBytes = max(f.module.PushBytes, (at+bits/8+3)&^3)
}

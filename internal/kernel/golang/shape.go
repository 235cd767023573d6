package golang

import (
	"fmt"
	"go/token"
	"go/types"
	"maps"

	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

type class uint8

// Those from sliceClass on are references: what they lead to is known when the kernel is compiled.
const (
	numberClass class = iota
	arrayClass
	structClass
	sliceClass
	pointerClass
	functionClass
	threadClass
)

// shape is a Go type with its type arguments put in. A value of it is a flat list of leaves: numbers and references.
type shape struct {
	class   class
	name    string
	number  dtype.Type
	element *shape // of an array, a slice or a pointer
	length  int
	fields  []field // a complex number has two

	named         *types.Named // generic, if it is an instance
	typeArguments []*shape

	leaves int
	// A variable keeps each column in an array of its own, with an element for each leaf of that column.
	columns []column
	// bytes and alignment are Go's own. Unfit is a type in it that no buffer can hold, if there is one.
	bytes, alignment int64
	unfit            string

	isComplex, hasArrays, hasReferences bool
	slots                               []slot
}

type field struct {
	*shape
	leaf, column int
	isBlank      bool
	offset       int64
}

// column is a leaf's path through the structs, with any indices.
type column struct {
	*shape
	count int
}

// slot is where a leaf is: at an index in a column, and at an offset in a buffer.
type slot struct {
	*shape
	column, index int
	offset        int64
	// isBlank says that it is in a field named _, which comparisons skip.
	isBlank bool
}

// typeArguments are those of the functions that are being compiled.
type typeArguments map[*types.TypeParam]*shape

const (
	mostNesting = 32
	// mostLeaves bounds a type, and mostCopied what is handled as one value.
	mostLeaves, mostCopied = 1 << 16, 1 << 12
)

var numbers = map[types.BasicKind]dtype.Type{
	types.Bool: dtype.Bool, types.Float32: dtype.F32, types.Float64: dtype.F64, types.Int: dtype.I32, types.Uint: dtype.U32,
	types.Int8: dtype.I8, types.Int16: dtype.I16, types.Int32: dtype.I32, types.Int64: dtype.I64,
	types.Uint8: dtype.U8, types.Uint16: dtype.U16, types.Uint32: dtype.U32, types.Uint64: dtype.U64,
}

var intShape, boolShape, singleShape, doubleShape = numberShape(types.Int), numberShape(types.Bool), numberShape(types.Float32), numberShape(types.Float64)

func numberShape(kind types.BasicKind) *shape {
	s := &shape{name: types.Typ[kind].Name(), number: numbers[kind], bytes: numbers[kind].Bytes(), alignment: numbers[kind].Bytes()}
	if kind == types.Int || kind == types.Uint || kind == types.Bool {
		s.unfit = s.name
	}
	return s.asLeaf()
}

func (s *shape) asLeaf() *shape {
	s.leaves, s.columns = 1, []column{{s, 1}}
	if s.hasReferences = s.class >= sliceClass; s.hasReferences {
		s.unfit, s.alignment = s.name, 1
	}
	return s
}

func referenceTo(c class, element *shape) *shape {
	return (&shape{class: c, name: map[class]string{sliceClass: "[]", pointerClass: "*"}[c] + element.name, element: element}).asLeaf()
}

func (s *shape) kind() ir.Kind { return expr.NumberKind(s.number) }

func (s *shape) isFloat() bool   { return s.class == numberClass && s.number.IsFloat() }
func (s *shape) isInteger() bool { return s.class == numberClass && s.number.IsInteger() }

// shapeOf refuses a type that a kernel cannot have.
func (c *compiler) shapeOf(t types.Type, at token.Pos) *shape {
	return shaper{c, at}.of(t, c.frame.typeArguments, 0)
}

type shaper struct {
	*compiler
	at token.Pos
}

func (r shaper) of(t types.Type, given typeArguments, depth int) *shape {
	if depth > mostNesting {
		r.refuse(r.at, "a type that leads to itself needs allocation", "keep the nodes in a slice, and link them by their indices")
	}
	switch t := types.Unalias(t).(type) {
	case *types.TypeParam:
		return given[t]
	case *types.Named:
		return r.named(t, given, depth)
	case *types.Basic:
		return r.basic(types.Default(t).(*types.Basic))
	case *types.Array:
		return r.array(r.of(t.Elem(), given, depth+1), t.Len())
	case *types.Struct:
		var fields []*shape
		for f := range t.Fields() {
			fields = append(fields, r.of(f.Type(), given, depth+1))
		}
		s := structOf("a struct", fields...)
		for i := range s.fields {
			s.fields[i].isBlank = t.Field(i).Name() == "_"
		}
		return r.bounded(s)
	case *types.Slice:
		return referenceTo(sliceClass, r.of(t.Elem(), given, depth+1))
	case *types.Pointer:
		return referenceTo(pointerClass, r.of(t.Elem(), given, depth+1))
	case *types.Signature:
		return (&shape{class: functionClass, name: "a function"}).asLeaf()
	case *types.Interface:
		r.refuse(r.at, "an interface needs its type at run time", "use a type parameter, or a struct with a field that says which case it is")
	case *types.Map:
		r.refuse(r.at, "a map needs allocation", "use an array, or pass a sorted slice and search it")
	case *types.Chan:
		r.refuse(r.at, "a kernel has no channels", "share values through gpu.Shared and Barrier")
	}
	r.refuse(r.at, "this has no type that a kernel knows", "fix the errors that go vet reports")
	return nil
}

func (r shaper) named(t *types.Named, outer typeArguments, depth int) *shape {
	if object := t.Obj(); object.Name() == "Thread" && object.Pkg().Path() == gpuPath {
		return (&shape{class: threadClass, name: "gpu.Thread", named: t}).asLeaf()
	}
	given, arguments := typeArguments{}, []*shape(nil)
	maps.Copy(given, outer) // which a type that is declared in a function may use
	for i := range t.TypeArgs().Len() {
		arguments = append(arguments, r.of(t.TypeArgs().At(i), outer, depth+1))
		given[t.Origin().TypeParams().At(i)] = arguments[i]
	}
	s := *r.of(t.Origin().Underlying(), given, depth+1)
	s.name, s.named, s.typeArguments = t.Obj().Name(), t.Origin(), arguments
	return &s
}

func (r shaper) basic(t *types.Basic) *shape {
	switch kind := t.Kind(); {
	case numbers[kind] != 0:
		return numberShape(kind)
	case kind == types.Complex64:
		return complexOf(singleShape)
	case kind == types.Complex128:
		return complexOf(doubleShape)
	case kind == types.String:
		r.refuse(r.at, "a kernel has no strings", "pass a []byte, or use an array of bytes")
	case kind == types.UntypedNil:
		r.refuseNil(r.at)
	case kind != types.Invalid:
		r.refuse(r.at, "a kernel has no "+t.Name(), "use an index into a slice")
	}
	r.refuseInvalid(r.at)
	return nil
}

func (c *compiler) refuseInvalid(at token.Pos) {
	c.refuse(at, "this has no valid type", "fix the errors that go vet reports")
}

func (c *compiler) refuseNil(at token.Pos) {
	c.refuse(at, "in a kernel nothing is nil, since each pointer, slice and function stays with one thing", "use an empty slice such as x[:0], or a bool")
}

func complexOf(part *shape) *shape {
	s := structOf(fmt.Sprint("complex", 16*part.bytes), part, part)
	s.isComplex = true
	return s
}

func (r shaper) array(element *shape, length int64) *shape {
	if element.hasReferences {
		r.refuse(r.at, "an array of "+element.name+" would choose among memories at run time", "keep indices in it instead")
	}
	n := int(min(length, mostLeaves+1))
	s := &shape{
		class: arrayClass, name: fmt.Sprintf("[%d]%s", length, element.name), element: element, length: n, hasArrays: true,
		leaves: n * element.leaves, bytes: int64(n) * element.bytes, alignment: element.alignment, unfit: element.unfit,
	}
	for _, c := range element.columns {
		s.columns = append(s.columns, column{c.shape, c.count * n})
	}
	return r.bounded(s)
}

func (r shaper) bounded(s *shape) *shape {
	if s.leaves > mostLeaves || s.length > mostLeaves {
		r.refuse(r.at, fmt.Sprintf("%s has more than %d numbers", s.name, mostLeaves), "pass it as a slice")
	}
	return s
}

func structOf(name string, fields ...*shape) *shape {
	s := &shape{class: structClass, name: name, alignment: 1}
	for i, f := range fields {
		s.bytes = (s.bytes + f.alignment - 1) / f.alignment * f.alignment
		s.fields = append(s.fields, field{shape: f, leaf: s.leaves, column: len(s.columns), offset: s.bytes})
		if s.bytes += f.bytes; f.bytes == 0 && s.bytes > 0 && i == len(fields)-1 { // Go keeps its address inside the struct
			s.bytes++
		}
		s.leaves, s.columns, s.alignment = s.leaves+f.leaves, append(s.columns, f.columns...), max(s.alignment, f.alignment)
		if s.hasArrays, s.hasReferences = s.hasArrays || f.hasArrays, s.hasReferences || f.hasReferences; s.unfit == "" {
			s.unfit = f.unfit
		}
	}
	s.bytes = (s.bytes + s.alignment - 1) / s.alignment * s.alignment
	return s
}

// allSlots has one for each leaf.
func (s *shape) allSlots() []slot {
	switch {
	case s.slots != nil:
	case s.class == arrayClass:
		for i := range s.length {
			for _, in := range s.element.allSlots() {
				s.slots = append(s.slots, slot{in.shape, in.column, i*s.element.columns[in.column].count + in.index, int64(i)*s.element.bytes + in.offset, in.isBlank})
			}
		}
	case s.class == structClass:
		for _, f := range s.fields {
			for _, in := range f.allSlots() {
				s.slots = append(s.slots, slot{in.shape, f.column + in.column, in.index, f.offset + in.offset, f.isBlank || in.isBlank})
			}
		}
	default:
		s.slots = []slot{{shape: s}}
	}
	return s.slots
}

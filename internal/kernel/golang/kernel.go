// Package golang compiles kernels that are written in Go, for scoria gen. No program of a user's links it.
//
// Every call is inlined, so each pointer, slice and function leads to something that is known here. A value is a flat list of numbers and such references.
package golang

import (
	"fmt"
	"go/constant"
	"go/token"
	"go/types"

	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/golang/abi"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
	"github.com/scoria-gpu/scoria/internal/kernel/spirv"
)

// mostInstructions is more than drivers compile in a reasonable time.
const mostInstructions = 1 << 18

var one, countShape = constant.MakeInt64(1), numberShape(types.Uint64)

// compiler makes one form of one kernel.
type compiler struct {
	*program
	*directives
	k     *ir.Kernel
	frame *frame
	abi   abi.Kernel

	// unchecked is the same kernel without checks, which is compiled first, and nil for that.
	unchecked *compiler
	checks    *checks
	// inRange has the pairs of an index and a length that need no check.
	inRange map[[2]ir.Value]bool
	tables  map[*types.Var]place

	// loops and literals count those that the code is in.
	loops, literals int
	// meetings counts barriers and subgroups' operations, and loopsThatMeet says which loops have any, in order.
	meetings, barriers int
	loopsThatMeet      []bool
	sharedAt           []int
	markers            []marker

	hasShared, hasSubgroups, seesGroups, votesInWorkgroup bool
}

// refusal is why a kernel cannot be compiled. It unwinds the compiler as a panic, and goes no further.
type refusal struct{ error }

func (p *program) refuse(at token.Pos, reason, instead string) {
	panic(refusal{fmt.Errorf("%s: %s; %s", p.position(at), reason, instead)})
}

func (c *compiler) refuseSize(at token.Pos) {
	c.refuse(at, "the kernel is too large, since each call gets a copy of its function", "make repeated calls in a loop, or split the kernel in two")
}

// catching returns the refusal that ends a function, if one does.
func catching(work func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case refusal:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	work()
	return nil
}

// compiled is a kernel as its wrapper needs it.
type compiled struct {
	*directives
	abi   abi.Kernel
	spirv []byte
}

// compile goes over a kernel twice, because its start depends on what the rest of it uses.
func (p *program) compile(d *directives) compiled {
	first := p.build(d, nil)
	first.checkMeetings()
	c := p.build(d, first)
	if c.checks != nil && c.abi.Faults == nil { // nothing can fail, so it needs no report
		d.isUnchecked = true
		c = p.build(d, first)
	}
	code, err := spirv.Emit(c.k)
	if err != nil {
		p.refuse(d.function.Pos(), "a function literal is used after the condition or the loop that it was made in", "make it before that")
	}
	return compiled{d, c.abi, code}
}

func (p *program) build(d *directives, unchecked *compiler) *compiler {
	c := &compiler{
		program: p, directives: d, k: ir.NewKernel(d.size[0]), frame: &frame{info: p.sources[d.function].info}, unchecked: unchecked,
		inRange: map[[2]ir.Value]bool{}, tables: map[*types.Var]place{},
	}
	at := d.function.Pos()
	c.k.Height, c.k.Depth = d.size[1], d.size[2]
	c.mark(at)
	c.describe()
	arguments := c.arguments()
	if c.abi.Rows != nil && unchecked != nil && !c.abi.Rows.InGroups {
		c.k.ReturnIf(c.coordinate(ir.InGrid, d.axes-1).GreaterEqual(c.word(c.abi.Rows.Word + abi.EndItemWord)))
	}
	c.inline(&function{name: d.function.Name(), declared: d.function}, arguments, at)
	if c.report(); c.checks != nil {
		c.abi.Faults = c.checks.faults
	}
	return c
}

// describe gives each parameter its words.
func (c *compiler) describe() {
	k, parameters := &c.abi, c.function.Signature().Params()
	*k = abi.Kernel{Version: abi.Version, Name: c.function.Name(), Workgroup: c.size[:c.axes]}
	for i := 1; i < parameters.Len(); i++ {
		v := parameters.At(i)
		s, p := c.shapeOf(v.Type(), v.Pos()), abi.Parameter{Name: v.Name(), Word: k.Words, Halo: c.halos[v.Name()]}
		switch {
		case s.class == sliceClass && s.element.unfit != "":
			c.refuse(v.Pos(), fmt.Sprintf("a buffer cannot hold %s, which the host and the device keep differently", s.element.unfit), "use sized numbers such as int32 and uint8")
		case s.class == sliceClass && s.element.bytes == 0:
			c.refuse(v.Pos(), "the elements of this slice have no bytes", "pass its length")
		case s.class == sliceClass:
			if p.ElementBytes, k.Words = s.element.bytes, k.Words+1; p.Halo != nil {
				k.Words = p.Word + abi.WordsOfRows
			}
		case s.hasReferences:
			c.refuse(v.Pos(), "a kernel's parameter is a slice, or a value made of numbers", "pass each slice on its own, and one of a single element for a pointer")
		default:
			c.checkCopied(s, v.Pos())
			for _, in := range s.allSlots() {
				k.Words += int(max(in.number.Bytes()/wordBytes, 1))
			}
		}
		k.Parameters = append(k.Parameters, p)
	}
	if first := c.unchecked; first != nil {
		k.Cooperates, k.Subgroups = first.meetings > 0 || first.hasShared, first.hasSubgroups
	}
	if len(c.halos) > 0 {
		k.Rows = &abi.Rows{Word: k.Words, InGroups: k.Cooperates || k.Subgroups || c.unchecked != nil && c.unchecked.seesGroups}
		k.Words += abi.WordsOfPart
	}
	if c.hasChecks() {
		k.ReporterWord, k.Words = k.Words, k.Words+1
	}
	k.AreBound = k.Words > abi.MostPushedWords
}

func (c *compiler) hasChecks() bool { return c.unchecked != nil && !c.isUnchecked }

func (c *compiler) countSlices() (n int) {
	for _, p := range c.abi.Parameters {
		n += int(min(p.ElementBytes, 1))
	}
	return n
}

// word is one of the dispatch's.
func (c *compiler) word(i int) ir.Value {
	if !c.abi.AreBound {
		return c.k.Param(ir.Param{Word: uint32(i + 1)})
	}
	return c.k.Buffer(c.countSlices()+abi.WordsAfterSlices).Load(ir.N(i), 1)
}

// coordinate is as if all rows ran at once.
func (c *compiler) coordinate(m ir.Measure, axis int) ir.Value {
	own := c.k.Coordinate(m, axis)
	if c.abi.Rows == nil || axis != c.axes-1 {
		return own
	}
	first, size := c.word(c.abi.Rows.Word+abi.FirstItemWord), ir.N(c.size[axis])
	switch c.seesGroups = c.seesGroups || m == ir.InGroup || m == ir.OfGroup; m {
	case ir.InGrid:
		return own.Add(first)
	case ir.OfGroup:
		return own.Add(first.Div(size))
	case ir.Groups:
		return c.word(c.abi.Rows.Word + abi.RowsWord).Add(size - 1).Div(size)
	}
	return own
}

func (c *compiler) arguments() []value {
	if c.hasChecks() {
		c.startChecks(c.countSlices(), c.word(c.abi.ReporterWord))
	}
	parameters, binding := c.function.Signature().Params(), 0
	all := []value{referenceOf(c.shapeOf(parameters.At(0).Type(), c.function.Pos()), reference{})}
	for i, p := range c.abi.Parameters {
		s := c.shapeOf(parameters.At(i+1).Type(), c.function.Pos())
		if s.class == sliceClass {
			all, binding = append(all, c.sliceArgument(s, p, binding)), binding+1
		} else {
			all = append(all, c.valueArgument(s, p.Word))
		}
	}
	return all
}

func (c *compiler) valueArgument(s *shape, word int) value {
	v := value{s, make([]leaf, s.leaves)}
	for i, in := range s.allSlots() {
		x := c.word(word)
		if word++; in.number.Bytes() > wordBytes {
			x, word = ir.Join(ir.U64, x, c.word(word)), word+1
		}
		if in.number == dtype.Bool {
			v.parts[i].Value = x.To(ir.Bool)
		} else {
			v.parts[i].Value = x.As(in.kind())
		}
	}
	return v
}

func (c *compiler) sliceArgument(s *shape, p abi.Parameter, binding int) value {
	first := place{shape: s.element, memory: &memory{space: inBuffer, name: p.Name, buffer: c.k.Buffer(binding)}, isRow: true}
	length := c.word(p.Word + abi.LengthWord).As(ir.I32)
	if p.Halo != nil {
		window := c.word(p.Word + abi.WindowWord)
		if first = first.plus(window.Neg()); c.checks != nil {
			first.memory.rows = c.ownRows(p, window)
		}
	}
	return referenceOf(s, reference{place: first, length: length, capacity: length})
}

// ownRows are those of the invocation, or of its workgroup, with the halo.
func (c *compiler) ownRows(p abi.Parameter, window ir.Value) *rows {
	axis, count := c.axes-1, 1
	row := c.coordinate(ir.InGrid, axis)
	if c.abi.Rows.InGroups {
		row, count = row.Sub(c.k.Coordinate(ir.InGroup, axis)), c.size[axis]
	}
	halo, rowBytes, all := c.word(p.Word+abi.HaloWord), c.word(p.Word+abi.RowLengthWord).Mul(ir.N(p.ElementBytes)), c.word(c.abi.Rows.Word+abi.RowsWord)
	start, end := row.Max(halo).Sub(halo).Min(all), row.Add(ir.N(count)).Add(halo).Min(all)
	return &rows{window, start.Mul(rowBytes).Sub(window.Mul(ir.N(p.ElementBytes))), end.Sub(start).Mul(rowBytes)}
}

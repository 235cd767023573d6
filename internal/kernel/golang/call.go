package golang

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// function is one that is known when the kernel is compiled, as all are. Each call gets a copy of its code.
type function struct {
	name string
	// It is a declared one, perhaps with its receiver,
	declared      *types.Func
	typeArguments []*shape
	receiver      []value
	// or a literal in some frame,
	literal *ast.FuncLit
	outer   *frame
	// or a method that takes its receiver first, or the body of a loop.
	selection *types.Selection
	body      func([]value) []value
	// loops counts those around a literal or a method value, whose variables it may keep.
	loops int
}

var functionShape = (&shape{class: functionClass, name: "function"}).asLeaf()

func functionValue(f *function) value { return referenceOf(functionShape, reference{function: f}) }

// frame is one call.
type frame struct {
	info          *types.Info
	typeArguments typeArguments
	variables     map[*types.Var]operand
	outer         *frame // whose variables a literal sees
	// inside has the bodies that it was called from, and its own.
	inside []*ast.BlockStmt

	exits []*exit
	// results is nil if the only return is the last statement, whose values are then returned.
	results  []place
	returned []value
	isKernel bool
	// yields counts the iterators that its statements are being run by.
	yields int
}

func (c *compiler) call(e *ast.CallExpr) []value {
	info := c.frame.info
	if info.Types[e.Fun].IsType() {
		return []value{c.conversion(e)}
	}
	if info.Types[e.Fun].IsBuiltin() {
		return c.builtIn(e)
	}
	if f := c.mathFunction(e); f != "" {
		return c.math(e, f, c.mayBeSingle(e) && !c.returnsFloat(e))
	}
	f := c.target(c.value(e.Fun), e.Pos()).function
	if f.declared != nil {
		c.checkCallable(f.declared, e.Fun.Pos())
	}
	var result *shape
	if _, isTuple := info.TypeOf(e).(*types.Tuple); !isTuple {
		result = c.typeOf(e)
	}
	return c.invoke(f, c.values(e.Args), result, e.Pos())
}

// method finds that of a receiver, whose type may have been a type parameter.
func (c *compiler) method(receiver operand, selection *types.Selection, at token.Pos) *function {
	object, path := selection.Obj(), selection.Index()
	for receiver = c.fieldAt(receiver, path[:len(path)-1], at); types.IsInterface(object.(*types.Func).Signature().Recv().Type()); {
		object, path, _ = types.LookupFieldOrMethod(c.followed(receiver, at).shape().named, true, object.Pkg(), object.Name())
		receiver = c.fieldAt(receiver, path[:len(path)-1], at)
	}
	declared, base := object.(*types.Func).Origin(), c.followed(receiver, at)
	f := &function{name: declared.Name(), declared: declared, typeArguments: base.shape().typeArguments, loops: c.loops}
	if _, wantsPointer := declared.Signature().Recv().Type().(*types.Pointer); wantsPointer {
		f.receiver = []value{c.addressOf(base, at)}
	} else {
		f.receiver = []value{c.read(base, at)}
	}
	return f
}

// invoke takes the shape of the result, if there is just one.
func (c *compiler) invoke(f *function, arguments []value, result *shape, at token.Pos) []value {
	if len(c.k.Code) > mostInstructions {
		c.refuseSize(at)
	}
	switch {
	case f.body != nil:
		return f.body(arguments)
	case f.selection != nil:
		return c.invoke(c.method(operand{value: arguments[0]}, f.selection, at), arguments[1:], result, at)
	case f.literal != nil:
		own := &frame{info: f.outer.info, typeArguments: f.outer.typeArguments, outer: f.outer, inside: f.outer.inside}
		if c.literals++; c.literals > mostNesting {
			c.refuseRecursion(f, at)
		}
		defer func() { c.literals-- }()
		return c.run(own, own.info.TypeOf(f.literal).(*types.Signature), f.literal.Body, arguments)
	}
	arguments = slices.Concat(f.receiver, arguments)
	if c.checkCallable(f.declared, at); f.declared.Pkg().Path() == gpuPath && intrinsics[f.name] != nil {
		return intrinsics[f.name](intrinsic{c, arguments, result, at})
	} else if f.declared.Pkg().Path() == "math/bits" {
		return c.bits(f.declared, arguments, at)
	} else if f.declared.Pkg().Path() == "math" {
		return c.mathOf(f.name, doubleShape, arguments, at)
	}
	return c.inline(f, arguments, at)
}

func (c *compiler) refuseRecursion(f *function, at token.Pos) {
	c.refuse(at, f.name+" calls itself, and a GPU has no stack", "write a loop, with an array for what it must come back to")
}

func (c *compiler) inline(f *function, arguments []value, at token.Pos) []value {
	source, signature := c.sourceOf(f.declared, at), f.declared.Signature()
	if slices.Contains(c.frame.inside, source.Body) {
		c.refuseRecursion(f, at)
	}
	own := &frame{info: source.info, typeArguments: typeArguments{}, inside: c.frame.inside, isKernel: c.frame.inside == nil}
	parameters := signature.TypeParams()
	if signature.Recv() != nil {
		parameters = signature.RecvTypeParams()
	}
	for i, argument := range f.typeArguments {
		own.typeArguments[parameters.At(i)] = argument
	}
	return c.run(own, signature, source.Body, arguments)
}

func (c *compiler) run(own *frame, signature *types.Signature, body *ast.BlockStmt, arguments []value) []value {
	defer func(caller *frame) { c.frame = caller }(c.frame)
	c.frame, own.variables, own.inside = own, map[*types.Var]operand{}, append(slices.Clip(own.inside), body)
	parameters := slices.Collect(signature.Params().Variables())
	if receiver := signature.Recv(); receiver != nil {
		parameters = slices.Insert(parameters, 0, receiver)
	}
	if signature.Variadic() {
		c.refuse(parameters[len(parameters)-1].Pos(), "a variadic parameter needs allocation", "take an array or a slice")
	}
	for i, v := range parameters {
		c.declare(v, arguments[i])
	}
	for v := range signature.Results().Variables() {
		if v.Name() != "" || !returnsOnlyLast(body) {
			own.results = append(own.results, c.zeroedVariable(c.shapeOf(v.Type(), v.Pos()), "a result"))
			own.variables[v] = operand{place: own.results[len(own.results)-1]}
		}
	}
	own.exits = []*exit{c.newExit(token.RETURN, "")}
	c.statements(body.List)
	for _, p := range own.results {
		own.returned = append(own.returned, c.load(p, body.Rbrace))
	}
	for i := range own.returned {
		own.returned[i].shape = c.shapeOf(signature.Results().At(i).Type(), body.Pos())
	}
	return own.returned
}

func returnsOnlyLast(body *ast.BlockStmt) bool {
	returns, isLast := 0, false
	ast.Inspect(body, func(n ast.Node) bool {
		if s, isReturn := n.(*ast.ReturnStmt); isReturn {
			returns, isLast = returns+1, s == body.List[len(body.List)-1]
		}
		_, isLiteral := n.(*ast.FuncLit)
		return !isLiteral
	})
	return returns == 1 && isLast
}

func (c *compiler) conversion(e *ast.CallExpr) value {
	to, from := c.typeOf(e), ast.Unparen(e.Args[0])
	if x := c.frame.info.Types[from].Value; x != nil && c.isUntyped(from) { // for a type parameter
		return c.constant(x, to, e.Pos())
	}
	if call, isCall := from.(*ast.CallExpr); isCall && c.suitsSingles(call, to) {
		return converted(c.math(call, c.mathFunction(call), true)[0], to)
	}
	v := c.value(from)
	switch {
	case v.class == numberClass:
		return converted(v, to)
	case v.isComplex:
		return complexValue(to, v.parts[0].To(to.fields[0].kind()), v.parts[1].To(to.fields[0].kind()))
	case v.class == sliceClass && to.class != sliceClass:
		c.refuse(e.Pos(), "a kernel cannot take a slice for an array", "make the elements of the slice arrays, or copy them")
	}
	return value{to, v.parts}
}

func (c *compiler) isUntyped(e ast.Expr) bool {
	t, isBasic := c.frame.info.TypeOf(e).(*types.Basic)
	return isBasic && t.Info()&types.IsUntyped != 0
}

// table is a package's variable that holds constants and never changes.
func (c *compiler) table(v *types.Var, at token.Pos) place {
	if p, isKnown := c.tables[v]; isKnown {
		return p
	}
	s, first := c.shapeOf(v.Type(), at), c.initializers[v]
	const instead = "pass it as a parameter, or make it a constant or an array of constants"
	switch what := "the device cannot follow the package's variable " + v.Name(); {
	case s.class == sliceClass:
		c.refuse(at, what+", which is a slice", "make it an array, as in [...]T{1, 2}, or pass it as a parameter")
	case c.changed[v]:
		c.refuse(at, what+", which may change: something assigns to it, slices it or takes its address", instead)
	case first.Expr == nil || s.hasReferences:
		c.refuse(at, what+", which is not declared with a value made of constants", instead)
	}
	defer func(caller *frame) { c.frame = caller }(c.frame)
	c.frame = &frame{info: first.info, inside: c.frame.inside}
	columns, all := make([][]ir.Value, len(s.columns)), c.value(first.Expr)
	for i, in := range s.allSlots() {
		if _, isConstant := all.parts[i].Bits(); !isConstant {
			c.refuse(at, "the package's variable "+v.Name()+" is computed when the program starts", instead)
		}
		columns[in.column] = append(columns[in.column], all.parts[i].Value)
	}
	c.tables[v] = c.newPlace(s, inTable, v.Name(), func(i int, of column) store {
		return tableStore{arrayStore{c.k.NewPrivate(of.kind(), of.count, columns[i])}, &columns[i]}
	})
	return c.tables[v]
}

// tableStore gives a constant for a constant index.
type tableStore struct {
	arrayStore
	constants *[]ir.Value
}

func (s tableStore) get(index ir.Value) leaf {
	if i, isConstant := index.Bits(); isConstant && i < uint64(len(*s.constants)) {
		return leaf{Value: (*s.constants)[i]}
	}
	return s.arrayStore.get(index)
}

package golang

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"

	"golang.org/x/tools/go/packages"
)

const modulePath = "github.com/scoria-gpu/scoria"

// program is some packages and all that they import.
type program struct {
	fset   *token.FileSet
	folder string // that positions are told from
	roots  []*packages.Package

	sources      map[*types.Func]source
	initializers map[*types.Var]initializer
	// changed are the variables that are assigned to, or whose address is taken.
	changed map[*types.Var]bool
}

type source struct {
	*ast.FuncDecl
	info   *types.Info
	errors []types.Error // of its package
}

type initializer struct {
	ast.Expr
	info *types.Info
}

// load reads the standard library only for its declarations, and leaves out generated files, which may be stale.
func load(ctx context.Context, folder string, flags, patterns []string) (*program, error) {
	p := &program{fset: token.NewFileSet(), folder: folder, sources: map[*types.Func]source{}, initializers: map[*types.Var]initializer{}, changed: map[*types.Var]bool{}}
	config := &packages.Config{Context: ctx, Dir: folder, BuildFlags: flags, Fset: p.fset, Mode: packages.NeedName | packages.NeedCompiledGoFiles | packages.NeedImports | packages.NeedDeps | packages.NeedModule}
	listed, err := packages.Load(config, patterns...)
	if err != nil {
		return nil, err
	}
	isStandard := map[string]bool{}
	for pkg := range packages.Postorder(listed) {
		for _, file := range pkg.CompiledGoFiles {
			isStandard[file] = pkg.Module == nil && pkg.ID != "command-line-arguments"
		}
	}
	config.Mode |= packages.NeedFiles | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo
	config.ParseFile = func(fset *token.FileSet, name string, text []byte) (*ast.File, error) {
		return parse(fset, name, text, isStandard[name])
	}
	if p.roots, err = packages.Load(config, patterns...); err != nil {
		return nil, err
	}
	var problems []error
	for pkg := range packages.Postorder(p.roots) {
		for _, e := range pkg.Errors {
			if e.Kind == packages.ParseError || e.Kind == packages.ListError && len(pkg.Syntax) == 0 {
				problems = append(problems, errors.New(strings.TrimPrefix(e.Error(), "-: ")))
			}
		}
		for _, file := range pkg.Syntax {
			if !isStandard[p.fset.File(file.FileStart).Name()] {
				p.index(pkg, file)
			}
		}
	}
	return p, errors.Join(problems...)
}

func parse(fset *token.FileSet, name string, text []byte, isStandard bool) (*ast.File, error) {
	mode := parser.ParseComments | parser.SkipObjectResolution
	if filepath.Base(name) == wrappersFile {
		mode = parser.PackageClauseOnly
	}
	file, err := parser.ParseFile(fset, name, text, mode)
	for i := 0; isStandard && err == nil && i < len(file.Decls); i++ {
		if f, isFunction := file.Decls[i].(*ast.FuncDecl); isFunction {
			f.Body = nil
		}
	}
	return file, err
}

func (p *program) index(pkg *packages.Package, file *ast.File) {
	info := pkg.TypesInfo
	for _, declaration := range file.Decls {
		switch d := declaration.(type) {
		case *ast.FuncDecl:
			if f, isValid := info.Defs[d.Name].(*types.Func); isValid && d.Body != nil {
				p.sources[f] = source{d, info, pkg.TypeErrors}
			}
		case *ast.GenDecl:
			for _, spec := range d.Specs {
				if s, isValue := spec.(*ast.ValueSpec); isValue && len(s.Values) == len(s.Names) && errorIn(s, pkg.TypeErrors) == nil {
					for i, name := range s.Names {
						if v, isVariable := info.Defs[name].(*types.Var); isVariable {
							p.initializers[v] = initializer{s.Values[i], info}
						}
					}
				}
			}
		}
	}
	for n := range ast.Preorder(file) {
		for _, e := range changedBy(n, info) {
			p.changed[variableOf(e, info)] = true
		}
	}
}

func errorIn(n ast.Node, all []types.Error) *types.Error {
	for _, e := range all {
		if e.Pos >= n.Pos() && e.Pos < n.End() {
			return &e
		}
	}
	return nil
}

// changedBy returns the expressions that a node assigns to, or takes the address of.
func changedBy(n ast.Node, info *types.Info) []ast.Expr {
	switch n := n.(type) {
	case *ast.AssignStmt:
		return n.Lhs
	case *ast.IncDecStmt:
		return []ast.Expr{n.X}
	case *ast.RangeStmt:
		return []ast.Expr{n.Key, n.Value}
	case *ast.UnaryExpr:
		if n.Op == token.AND {
			return []ast.Expr{n.X}
		}
	case *ast.SliceExpr:
		if !leadsElsewhere(info.TypeOf(n.X)) {
			return []ast.Expr{n.X}
		}
	case *ast.SelectorExpr:
		if s := info.Selections[n]; s != nil && s.Kind() == types.MethodVal && !leadsElsewhere(s.Recv()) && leadsElsewhere(s.Obj().(*types.Func).Signature().Recv().Type()) {
			return []ast.Expr{n.X}
		}
	}
	return nil
}

func leadsElsewhere(t types.Type) bool {
	if t == nil {
		return false
	}
	_, isPointer := t.Underlying().(*types.Pointer)
	_, isSlice := t.Underlying().(*types.Slice)
	return isPointer || isSlice
}

// variableOf is the earlier variable whose own memory an expression is in, or nil.
func variableOf(e ast.Expr, info *types.Info) *types.Var {
	var outer ast.Expr
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		v, _ := info.Uses[e].(*types.Var)
		return v
	case *ast.SelectorExpr:
		if outer = e.X; info.Selections[e] == nil {
			return variableOf(e.Sel, info)
		}
	case *ast.IndexExpr:
		outer = e.X
	}
	if outer == nil || leadsElsewhere(info.TypeOf(outer)) {
		return nil
	}
	return variableOf(outer, info)
}

func (p *program) position(at token.Pos) token.Position {
	position := p.fset.Position(at)
	if near, err := filepath.Rel(p.folder, position.Filename); err == nil && filepath.IsLocal(near) {
		position.Filename = near
	}
	return position
}

// checkCallable comes before the arguments of a call, whose types would be a less helpful reason.
func (p *program) checkCallable(f *types.Func, at token.Pos) {
	_, hasSource := p.sources[f]
	switch path := f.Pkg().Path(); {
	case hasSource, path == "math", path == "math/bits":
	case path == "sync" || path == "sync/atomic":
		p.refuse(at, "a kernel cannot use package "+path, "use the atomics and the barrier of package gpu")
	case path == "fmt" || path == "log":
		p.refuse(at, "a kernel cannot print", "write the values to a slice")
	default:
		p.refuse(at, fmt.Sprintf("%s.%s has no Go that a kernel can take: of the standard library, only math and math/bits do", f.Pkg().Name(), f.Name()), "write the function in a package of your own")
	}
}

func (p *program) sourceOf(f *types.Func, at token.Pos) source {
	p.checkCallable(f, at)
	s := p.sources[f]
	if e := errorIn(s.FuncDecl, s.errors); e != nil {
		p.refuse(e.Pos, e.Msg, "the package must compile, but for its uses of what is generated")
	}
	return s
}

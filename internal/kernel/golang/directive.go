package golang

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/scoria-gpu/scoria/internal/kernel/golang/abi"
)

const (
	prefix = "//scoria:"
	// Every device allows the first, and hardly any more than the second.
	defaultInvocations, mostInvocations = 128, 1024
)

// directives are what the comments above a kernel say.
type directives struct {
	function *types.Func
	// wrapper is the name of the variable to generate.
	wrapper     string
	size        [3]int
	axes        int
	isUnchecked bool
	halos       map[string]*abi.Halo // by the name of a slice that is used by row
}

// directivesOf is nil for a function without any.
func (p *program) directivesOf(declaration *ast.FuncDecl, f *types.Func) *directives {
	d, isKernel := &directives{function: f, wrapper: wrapperOf(f.Name()), size: [3]int{defaultInvocations, 1, 1}, axes: 1, halos: map[string]*abi.Halo{}}, false
	var last token.Pos
	for _, comment := range declaration.Doc.List {
		text, isDirective := strings.CutPrefix(comment.Text, prefix)
		if !isDirective {
			continue
		}
		words, _, _ := strings.Cut(text, "//")
		switch all := append(strings.Fields(words), ""); all[0] {
		case "kernel":
			isKernel = true
			p.kernelOptions(d, all[1:len(all)-1], comment.Pos())
		case "rows":
			p.rowsOptions(d, all[1:len(all)-1], comment.Pos())
		case "unchecked":
			d.isUnchecked = true
		default:
			p.refuse(comment.Pos(), "there is no directive "+prefix+all[0], "they are kernel, rows and unchecked")
		}
		last = comment.Pos()
	}
	if !isKernel && last.IsValid() {
		p.refuse(last, "this directive is for a kernel", "add "+prefix+"kernel")
	} else if !isKernel {
		return nil
	}
	p.checkSignature(f)
	return d
}

func wrapperOf(name string) string {
	first, size := utf8.DecodeRuneInString(name)
	if unicode.ToUpper(first) == first {
		return name + "Kernel"
	}
	return string(unicode.ToUpper(first)) + name[size:]
}

func (p *program) kernelOptions(d *directives, options []string, at token.Pos) {
	for _, option := range options {
		switch key, text, _ := strings.Cut(option, "="); {
		case key == "name" && token.IsIdentifier(text):
			d.wrapper = text
		case key == "workgroup":
			sides, invocations := strings.Split(text, "x"), 1
			for axis, side := range sides {
				n, err := strconv.Atoi(side)
				if invocations *= min(n, 2*mostInvocations); err != nil || n < 1 || axis > 2 || invocations > mostInvocations {
					p.refuse(at, fmt.Sprintf("%q is not a workgroup of up to %d invocations", text, mostInvocations), "write one to three sizes, as in workgroup=128 or workgroup=16x8")
				}
				d.size[axis], d.axes = n, axis+1
			}
		default:
			p.refuse(at, fmt.Sprintf("a kernel has no option %q", option), "write workgroup=SIZE or name=WRAPPER")
		}
	}
}

func (p *program) rowsOptions(d *directives, options []string, at token.Pos) {
	const example = "write the slices that it is for, as in " + prefix + "rows in halo=1"
	isParameter := func(name string, suits func(types.Type) bool) bool {
		return name != "_" && slices.ContainsFunc(slices.Collect(d.function.Signature().Params().Variables()), func(v *types.Var) bool { return v.Name() == name && suits(v.Type().Underlying()) })
	}
	isSlice := func(t types.Type) bool { _, is := t.(*types.Slice); return is }
	isInteger := func(t types.Type) bool { b, is := t.(*types.Basic); return is && b.Info()&types.IsInteger != 0 }
	halo, earlier := new(abi.Halo), len(d.halos)
	for _, option := range options {
		text, isHalo := strings.CutPrefix(option, "halo=")
		switch n, err := strconv.ParseUint(text, 10, 31); {
		case isHalo && err == nil:
			halo.Rows = int(n)
		case isHalo && isParameter(text, isInteger):
			halo.Parameter = text
		case isHalo:
			p.refuse(at, fmt.Sprintf("the halo %q is neither a count of rows nor an integer parameter", text), example)
		case !isParameter(option, isSlice) || d.halos[option] != nil:
			p.refuse(at, fmt.Sprintf("%q is no slice parameter, or is named twice", option), example)
		default:
			d.halos[option] = halo
		}
	}
	if len(d.halos) == earlier {
		p.refuse(at, "the directive names no slice", example)
	}
}

func (p *program) checkSignature(f *types.Func) {
	s := f.Signature()
	switch {
	case s.Recv() != nil || s.TypeParams().Len() > 0:
		p.refuse(f.Pos(), "a kernel is neither a method nor generic", "write one that calls this")
	case s.Params().Len() == 0 || types.Unalias(s.Params().At(0).Type()).String() != gpuPath+".Thread":
		p.refuse(f.Pos(), "a kernel's first parameter is a gpu.Thread", "add that")
	case s.Results().Len() > 0:
		p.refuse(f.Pos(), "a kernel has no results", "write them to a slice")
	}
}

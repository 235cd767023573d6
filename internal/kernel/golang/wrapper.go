package golang

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/format"
	"go/types"
	"maps"
	"slices"
	"strings"
	"text/template"
)

var wrappers = template.Must(template.New("").Parse(header + `
package {{.Package}}

import (
	_ "embed"
{{range .Imports}}	{{.}}
{{end}})
{{range .Kernels}}
// {{.Wrapper}} runs the kernel {{.Function}}.
var {{.Wrapper}} {{.Type}}

type {{.Type}} struct{}

// Run runs the kernel on a device, and waits for it.
func ({{.Type}}) Run(ctx {{$.Context}}.Context, dev *{{$.Scoria}}.Device, grid {{$.Pipeline}}.Grid{{.OnDevice}}) error {
	return {{.Compiled}}.Run(ctx, dev, grid{{.Arguments}})
}

// Dispatch records the kernel as a step of a program.
func ({{.Type}}) Dispatch(r *{{$.Pipeline}}.Recorder, grid {{$.Pipeline}}.Grid{{.OnDevice}}) {
	{{.Compiled}}.Dispatch(r, grid{{.Arguments}})
}

// OnCPU calls {{.Function}} itself for each invocation.
func ({{.Type}}) OnCPU({{.Own "ctx"}} {{$.Context}}.Context, {{.Own "grid"}} {{$.Pipeline}}.Grid{{.OnHost}}) error {
	return {{.Compiled}}.OnCPU({{.Own "ctx"}}, {{.Own "grid"}}, func({{.Own "t"}} {{$.GPU}}.Thread) { {{.Function}}({{.Own "t"}}{{.Clipped}}) })
}

//go:embed {{.File}}
var {{.Module}} []byte

var {{.Compiled}} = {{$.GPU}}.Generated({{.Description}}, {{.Module}})
{{end}}`))

// wrapper is a kernel in the template's terms.
type wrapper struct {
	Function, Wrapper, Type, Compiled, Module, File, Description string
	OnDevice, OnHost, Arguments, Clipped                         string
}

// Own is the name for a parameter of OnCPU's own, which must not hide the kernel.
func (w wrapper) Own(name string) string {
	if name == w.Function {
		return name + "_"
	}
	return name
}

// names gives out those that the file declares, so that none hides another.
type names struct {
	own     *types.Package
	taken   map[string]bool
	imports map[string]string // by path
}

func (n *names) fresh(name string) string {
	for n.taken[name] || n.own.Scope().Lookup(name) != nil {
		name += "_"
	}
	n.taken[name] = true
	return name
}

func (n *names) imported(path, name string) string {
	if n.imports[path] == "" {
		n.imports[path] = n.fresh(name)
	}
	return n.imports[path]
}

func (n *names) spell(t types.Type) string {
	return types.TypeString(t, func(pkg *types.Package) string {
		if pkg == n.own {
			return ""
		}
		return n.imported(pkg.Path(), pkg.Name())
	})
}

func wrappersOf(pkg *types.Package, kernels []compiled) ([]byte, error) {
	n := &names{pkg, map[string]bool{}, map[string]string{}}
	for _, k := range kernels {
		n.taken[k.wrapper] = true
	}
	file := map[string]any{
		"Package": pkg.Name(), "Context": n.imported("context", "context"), "Scoria": n.imported(modulePath, "scoria"),
		"Pipeline": n.imported(modulePath+"/pipeline", "pipeline"), "GPU": n.imported(gpuPath, "gpu"),
	}
	var all []wrapper
	for _, k := range kernels {
		w, err := n.wrap(k)
		if err != nil {
			return nil, err
		}
		all = append(all, w)
	}
	var imports []string
	for _, path := range slices.Sorted(maps.Keys(n.imports)) {
		if name := n.imports[path]; strings.HasSuffix("/"+path, "/"+name) {
			imports = append(imports, fmt.Sprintf("%q", path))
		} else {
			imports = append(imports, fmt.Sprintf("%s %q", name, path))
		}
	}
	file["Kernels"], file["Imports"] = all, imports
	var text bytes.Buffer
	if err := wrappers.Execute(&text, file); err != nil {
		return nil, err
	}
	return format.Source(text.Bytes())
}

func (n *names) wrap(k compiled) (wrapper, error) {
	description, err := json.Marshal(k.abi)
	stem := "scoria" + k.wrapper
	w := wrapper{
		Function: k.function.Name(), Wrapper: k.wrapper, Type: n.fresh(stem), Compiled: n.fresh(stem + "Kernel"), Module: n.fresh(stem + "Module"),
		File: moduleOf(k), Description: "`" + strings.ReplaceAll(string(description), "`", `\u0060`) + "`",
	}
	used := []string{"", "_", "ctx", "dev", "grid", "r", "t", "len", w.Function, w.Own(w.Function)}
	for _, v := range slices.Collect(k.function.Signature().Params().Variables())[1:] {
		name, onHost := v.Name(), n.spell(v.Type())
		for slices.Contains(used, name) || n.taken[name] {
			name += "_"
		}
		onDevice, clipped := onHost, name
		if slice, isSlice := v.Type().Underlying().(*types.Slice); isSlice {
			onDevice, clipped = fmt.Sprintf("%s.ViewOf[%s]", n.imports[modulePath], n.spell(slice.Elem())), fmt.Sprintf("%s[:len(%[1]s):len(%[1]s)]", name)
		}
		used, w.Arguments, w.Clipped = append(used, name), w.Arguments+", "+name, w.Clipped+", "+clipped
		w.OnDevice, w.OnHost = w.OnDevice+", "+name+" "+onDevice, w.OnHost+", "+name+" "+onHost
	}
	return w, err
}

package compile

import (
	"maps"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
	"github.com/scoria-gpu/scoria/internal/kernel/shaders"
	"github.com/scoria-gpu/scoria/internal/kernel/spirv"
)

// splicedForm is a built-in kernel with a generated function in it.
type splicedForm struct {
	ir.Form
	host         string
	constants    ir.List[[2]uint32]
	subgroupSize int
}

func (f splicedForm) Name() string { return f.host }

// Spliced is the form of a built-in kernel in which a function has replaced the hook. The host's name starts with that of its module.
func Spliced(host Shader, function ir.Form) ir.Form {
	var constants [][2]uint32
	for _, id := range slices.Sorted(maps.Keys(host.Constants)) {
		constants = append(constants, [2]uint32{id, host.Constants[id]})
	}
	return splicedForm{function, host.Name, ir.ListOf(constants), host.SubgroupSize}
}

// shaderOf builds a form.
func shaderOf(form ir.Form) (s Shader, err error) {
	s.Name = form.Name()
	f, isSpliced := form.(splicedForm)
	if !isSpliced {
		s.SPIRV, err = spirv.Emit(form.Build())
		return s, err
	}
	s.Constants, s.SubgroupSize = map[uint32]uint32{}, f.subgroupSize
	for _, c := range f.constants.All() {
		s.Constants[c[0]] = c[1]
	}
	module, _, _ := strings.Cut(f.host, "/")
	s.SPIRV, err = spirv.Splice(shaders.SPIRV(module), f.Build())
	return s, err
}

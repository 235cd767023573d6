package record

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/exec/compile"
	"github.com/scoria-gpu/scoria/internal/kernel/spirv"
	"github.com/scoria-gpu/scoria/memory"
)

// onlyForKernels makes a view of what is no range of a buffer, and so is refused anywhere but in a dispatch.
type onlyForKernels struct{}

func (onlyForKernels) Range() memory.Range { return memory.Range{} }

// These are what package pipeline's functions of the same names return.
type (
	Named struct {
		onlyForKernels
		Name string
		View memory.View
	}
	At struct {
		onlyForKernels
		Set, Binding int
		View         memory.View
	}
	Array struct {
		onlyForKernels
		Views []memory.View
	}
	Texels struct {
		onlyForKernels
		View   memory.View
		Format string
	}
	Sampled struct {
		onlyForKernels
		Image   memory.View
		Sampler hal.Sampler
	}
	Value struct {
		onlyForKernels
		compile.Value
		Err error
	}
)

// sampler is pipeline.Sampler.
type sampler interface {
	Of(image memory.View) memory.View
}

// assign returns what each of a kernel's bindings is given.
func assign(k *compile.Kernel, arguments []memory.View) ([]memory.View, error) {
	bindings := k.Module().Bindings
	given, isGiven := make([]memory.View, len(bindings)), make([]bool, len(bindings))
	for position, v := range arguments {
		var i int
		var err error
		switch a := v.(type) {
		case Named:
			i, err = findNamed(bindings, a.Name)
			v = a.View
		case At:
			if i, v = findAt(bindings, a.Set, a.Binding), a.View; i < 0 {
				err = fmt.Errorf("it has no binding %d in set %d, but %s", a.Binding, a.Set, listed(bindings))
			}
		default:
			if i = findAt(bindings, 0, position); i < 0 && v != nil {
				err = k.Spare(position)
			}
		}
		switch {
		case err != nil:
			return nil, err
		case i < 0:
		case given[i] != nil && v != nil:
			return nil, fmt.Errorf("%v is given two things; those without Named or At go by their place in the list", &bindings[i])
		default:
			if isGiven[i] = true; v != nil {
				given[i] = v
			}
		}
	}
	if i := slices.Index(isGiven, false); i >= 0 && bindings[i].Set == 0 {
		return nil, fmt.Errorf("it was given %d buffers, and so none for %v", len(arguments), &bindings[i])
	} else if i >= 0 {
		return nil, fmt.Errorf("it was given nothing for %v; those outside set 0 take pipeline.Named or pipeline.At", &bindings[i])
	}
	return given, nil
}

func findAt(bindings []spirv.Binding, set, number int) int {
	for i := range bindings {
		if b := &bindings[i]; int64(b.Set) == int64(set) && int64(b.Binding) == int64(number) {
			return i
		}
	}
	return -1
}

// findNamed prefers the name of a variable to that of a block, and that to a member's.
func findNamed(bindings []spirv.Binding, name string) (int, error) {
	for rank := range len(spirv.Binding{}.Names) {
		isIn := func(names [3]string) bool { return name != "" && names[rank] == name }
		has := func(b spirv.Binding) bool { return isIn(b.Names) || slices.ContainsFunc(b.Aliases, isIn) }
		if i := slices.IndexFunc(bindings, has); i >= 0 && slices.ContainsFunc(bindings[i+1:], has) {
			return 0, fmt.Errorf("several of its bindings have the name %q: use pipeline.At", name)
		} else if i >= 0 {
			return i, nil
		}
	}
	return 0, fmt.Errorf("it has no binding named %q, but %s; a module keeps its names unless it is optimised or stripped", name, listed(bindings))
}

func listed(bindings []spirv.Binding) string {
	var all []string
	for i := range bindings {
		all = append(all, bindings[i].String())
	}
	return cmp.Or(strings.Join(all, ", "), "none")
}

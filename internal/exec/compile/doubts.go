package compile

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/scoria-gpu/scoria/internal/kernel/spirv"
)

// checking is what becomes of a doubt.
type checking uint8

const (
	lenient checking = iota
	strict
	trusted
)

// Doubt takes what may be a mistake and may be harmless. It returns that if the kernel is strict, and else logs it.
func (k *Kernel) Doubt(err error) error {
	if k.checking == strict {
		return err
	}
	if k.checking == trusted {
		return nil
	}
	if _, told := k.doubts.LoadOrStore(err.Error(), nil); !told {
		k.compiler.logger.Warn("possible mistake", "kernel", k.name, "problem", err.Error())
	}
	return nil
}

func (k *Kernel) doubtModule() error {
	m := k.module
	for _, id := range slices.Sorted(maps.Keys(k.constants)) {
		if !k.isBuiltIn && !slices.Contains(m.Constants, id) {
			if err := k.Doubt(spirv.LacksConstant(id, m.Constants)); err != nil {
				return err
			}
		}
	}
	if m.HasEmptyArray {
		if err := k.Doubt(errors.New("its specialization constants leave an array without elements, which Vulkan forbids")); err != nil {
			return err
		}
	}
	if err := k.contest(); err != nil && m.Language != spirv.UnknownLanguage {
		return k.Doubt(err)
	}
	return nil
}

// contest describes a binding that seems to be two registers of HLSL, or is nil. In GLSL it is how a buffer is seen as several types.
func (k *Kernel) contest() error {
	for i := range k.module.Bindings {
		if b := &k.module.Bindings[i]; b.IsContested && slices.Contains([]spirv.Language{spirv.UnknownLanguage, spirv.HLSL, spirv.Slang}, k.module.Language) {
			return fmt.Errorf("%v is declared both as an input and as an output: %s", b, spirv.RegistersAdvice)
		}
	}
	return nil
}

// Spare is for a view that a dispatch gives to a binding which the module lacks.
func (k *Kernel) Spare(binding int) error {
	if k.checking == trusted {
		return nil
	}
	if err := k.contest(); err != nil {
		return fmt.Errorf("it has no binding %d, and %w", binding, err)
	}
	return k.Doubt(fmt.Errorf("it has no binding %d, and would ignore what is given there; pass nil to skip a binding", binding))
}

package compile

import (
	"fmt"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
	"github.com/scoria-gpu/scoria/internal/kernel/spirv"
)

// Generated returns the kernel of a form, which is built only the first time.
func (c *Compiler) Generated(form ir.Form) (*Kernel, error) {
	if k, found := c.generated.Load(form); found {
		return k.(*Kernel), nil
	}
	code, err := spirv.Emit(form.Build())
	if err != nil {
		return nil, fmt.Errorf("pipeline: kernel %s: %w", form.Name(), err)
	}
	k, err := c.Load(Shader{Name: form.Name(), SPIRV: code})
	if err == nil {
		c.generated.Store(form, k)
	}
	return k, err
}

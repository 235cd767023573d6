package compile

import (
	"crypto/sha256"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// Generated returns the kernel of a form, which is built only if that was not asked for lately.
func (c *Compiler) Generated(form ir.Form) (*Kernel, error) {
	if k := c.generated.find(form); k != nil {
		return k, nil
	}
	s, err := shaderOf(form)
	if err != nil {
		return nil, fmt.Errorf("pipeline: kernel %s: %w", form.Name(), err)
	}
	k, err := c.newKernel(appendKey(nil, sha256.Sum256(s.SPIRV), s), s)
	if err != nil {
		return nil, err
	}
	k.isBuiltIn, k.checking = true, trusted
	return c.generated.add(form, k), nil
}

// Package shaders embeds the built-in kernels as SPIR-V, so that users need no
// shader compiler. The GLSL sources beside it are built by tools/glslc.sh.
package shaders

import "embed"

//go:embed spirv/*.spv
var modules embed.FS

// SPIRV returns the module of the given name, or nil. Which names exist, and
// what their bindings mean, is the business of this module's own packages and may change.
func SPIRV(name string) []byte {
	code, _ := modules.ReadFile("spirv/" + name + ".spv")
	return code
}

// Package shaders embeds the built-in kernels as SPIR-V, so that users need no
// shader compiler. tools/glslc.sh builds them from the GLSL in shaders/.
package shaders

import (
	"embed"
	"sync"
)

//go:embed spirv/*.spv
var modules embed.FS

// opened has the modules by name, because each reading of an embedded file copies it.
var opened sync.Map

// SPIRV returns the module of the given name, or nil. All callers share the bytes, and must not change them.
func SPIRV(name string) []byte {
	if code, found := opened.Load(name); found {
		return code.([]byte)
	}
	code, err := modules.ReadFile("spirv/" + name + ".spv")
	if err != nil {
		return nil
	}
	first, _ := opened.LoadOrStore(name, code)
	return first.([]byte)
}

// IsBuiltIn reports whether a slice is one that SPIRV returned, and so never changes.
func IsBuiltIn(code []byte) bool {
	for _, module := range opened.Range {
		if own := module.([]byte); len(own) == len(code) && &own[0] == &code[0] {
			return true
		}
	}
	return false
}

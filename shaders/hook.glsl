// A place for a function that fusion generates, which takes the place of a product's own epilogue.
#ifndef HOOK_GLSL
#define HOOK_GLSL

layout(constant_id = 100) const bool HOOKED = false;

// spirv.Splice replaces this instruction. Where there is no bias, its argument has the function's parameters.
vec4 hook(vec4 sums, vec4 bias, vec4 other) { return faceforward(sums, bias, other); }

#endif

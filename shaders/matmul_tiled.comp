#version 450
// variant fused: -DONLY_FLOATS
// variant quantised:
// variant bare: -DBARE
// variant packed: -DPACKED
#extension GL_GOOGLE_include_directive : require
#include "matmul_tiled.glsl"

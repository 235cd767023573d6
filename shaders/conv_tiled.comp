#version 450
// A convolution on the tiles of the product that any device can run.
// variant plain:
// variant packed: -DPACKED
#extension GL_GOOGLE_include_directive : require
#define CONVOLVES
#include "matmul_tiled.glsl"

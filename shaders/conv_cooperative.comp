#version 450
// A convolution on the tiles of the product that uses matrix units.
#extension GL_GOOGLE_include_directive : require
#define CONVOLVES
#include "matmul_cooperative.glsl"

// The activations that other kernels fuse.
#ifndef ACTIVATION_GLSL
#define ACTIVATION_GLSL

// The values of ops.Activation.
const uint IDENTITY = 0, RELU = 1, GELU = 2, GELU_TANH = 3, SILU = 4;

// Vulkan's exp promises little for arguments whose result overflows.
vec4 sigmoid(vec4 x) {
	vec4 e = exp(-abs(x));
	return mix(vec4(1), e, lessThan(x, vec4(0))) / (1 + e);
}

// The normal distribution function, within 1e-7: Abramowitz and Stegun, formula 7.1.26.
vec4 normalCDF(vec4 x) {
	vec4 z = abs(x) * 0.70710678, t = 1 / (1 + 0.3275911 * z);
	vec4 tail = 0.5 * t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)))) * exp(-z * z);
	return mix(1 - tail, tail, lessThan(x, vec4(0)));
}

vec4 activate(uint kind, vec4 x) {
	if (kind == RELU) return mix(x, vec4(0), lessThan(x, vec4(0))); // keeps NaN, as max may not
	if (kind != IDENTITY) x = mix(x, vec4(-1e4), lessThan(x, vec4(-1e4))); // so that -∞ gives 0 and not NaN
	if (kind == GELU) return x * normalCDF(x);
	if (kind == GELU_TANH) return x * sigmoid(1.59576912 * x * (1 + 0.044715 * x * x));
	if (kind == SILU) return x * sigmoid(x);
	return x;
}

float activate(uint kind, float x) { return activate(kind, vec4(x)).x; }

#endif

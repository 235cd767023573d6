#version 450
// variant narrow: -DNARROW
// variant wide: -DWIDE
// variant select: -DSIZE=N>64?N:64
// variant mixed: -DSIZE=(IS_LARGE&&N!=0?(N|1)%65536:1)-uint(-SHIFT>>1)+uvec2(0,N).yx.y
// variant group: -DSIZE=gl_WorkGroupSize.x*N
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : enable
layout(local_size_x = 1, local_size_x_id = 5) in;
layout(binding = 0) buffer Result { float result[]; };

#if defined(NARROW)
layout(constant_id = 0) const bool IS_ON = false;
layout(constant_id = 1) const int SIGNED = 0;
layout(constant_id = 2) const uint UNSIGNED = 0;
layout(constant_id = 3) const float SCALE = 0;
void main() { result[gl_GlobalInvocationID.x] = vec4(IS_ON, SIGNED, UNSIGNED, SCALE)[gl_LocalInvocationID.x]; }
#elif defined(WIDE)
layout(constant_id = 0) const double FINE = 0;
layout(constant_id = 1) const int64_t LONG = 0;
void main() {
	result[0] = float(FINE - 1);
	result[1] = float(int(LONG >> 32));
}
#else
layout(constant_id = 0) const uint N = 64;
layout(constant_id = 1) const bool IS_LARGE = true;
layout(constant_id = 2) const int SHIFT = 0;
shared float tile[SIZE];
void main() {
	tile[gl_LocalInvocationID.x] = 1;
	result[0] = tile[uint(result[0])];
}
#endif

#version 450
// Kernels that must not reach the driver.
// variant feature: -DFEATURE
// variant shared: -DSHARED
// variant wide: -DWIDE
#extension GL_NV_shader_sm_builtins : require
layout(local_size_x = 1) in;
layout(binding = 0) buffer Result { float result; };

#if defined(FEATURE)
void main() { result = float(gl_SMIDNV); }
#elif defined(SHARED)
layout(constant_id = 0) const uint ROWS = 1;
shared vec4 tile[ROWS * 1024 + 1];
void main() { result = tile[0].x; }
#else
layout(constant_id = 0) const double FACTOR = 1;
void main() { result = float(FACTOR); }
#endif

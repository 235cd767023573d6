#version 450
// Kernels that must not reach the driver.
// variant image: -DIMAGE
// variant address: -DADDRESS
// variant feature: -DFEATURE
// variant shared: -DSHARED
// variant wide: -DWIDE
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_realtime_clock : require
layout(local_size_x = 1) in;
layout(binding = 0) buffer Result { float result; };

#if defined(IMAGE)
layout(binding = 1, r32f) uniform image2D picture;
void main() { result = imageLoad(picture, ivec2(0)).x; }
#elif defined(ADDRESS)
layout(buffer_reference) buffer Pointer { float value; };
layout(push_constant) uniform Params { Pointer pointer; };
void main() { result = pointer.value; }
#elif defined(FEATURE)
void main() { result = float(clockRealtime2x32EXT().x); }
#elif defined(SHARED)
layout(constant_id = 0) const uint ROWS = 1;
shared vec4 tile[ROWS * 1024 + 1];
void main() { result = tile[0].x; }
#else
layout(constant_id = 0) const double FACTOR = 1;
void main() { result = float(FACTOR); }
#endif

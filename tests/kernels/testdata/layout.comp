#version 450
// Blocks whose layouts a Go type must have. Each writes what it reads.
// variant rows: -DROWS
// variant nested: -DNESTED
// variant uniform: -DUNIFORM
// variant bodies: -DBODIES
// variant points: -DPOINTS
// variant shift: -DSHIFT
// variant turn: -DTURN
layout(local_size_x = 4) in;
#define i gl_GlobalInvocationID.x

#if defined(ROWS)
layout(push_constant, row_major) uniform Params { mat4x3 affine; };
layout(binding = 0) buffer Result { float result[]; };
void main() { if (i < 3) result[i] = (affine * vec4(1))[i]; }
#elif defined(NESTED)
struct Pair { mat2x3 both[2]; };
layout(push_constant) uniform Params { layout(row_major) Pair pair; mat2x3 plain; };
layout(binding = 0) buffer Result { float result[]; };
void main() { if (i < 3) result[i] = ((pair.both[0] + pair.both[1] + plain) * vec2(1, 10))[i]; }
#elif defined(UNIFORM)
layout(binding = 0) uniform Settings { vec3 origin; float scale; uint count; uint spare; };
layout(binding = 1) buffer Result { float result[]; };
void main() { if (i < count) result[i] = scale * origin[i]; }
#elif defined(BODIES)
struct Body { vec3 place; float mass; vec2 speed; uint steps; };
layout(binding = 0) buffer Bodies { Body bodies[]; };
void main() {
	bodies[i].place.xy += bodies[i].speed / bodies[i].mass;
	bodies[i].steps++;
}
#elif defined(POINTS)
layout(binding = 0) buffer Points { vec3 points[]; };
void main() { points[i] = points[i].zyx; }
#elif defined(SHIFT)
layout(binding = 0) uniform Shift { vec4 shift; };
layout(binding = 1) buffer Points { vec4 points[]; };
void main() { if (i < points.length()) points[i].xyz += shift.xyz; }
#else
layout(binding = 0) readonly buffer From { vec2 from[]; };
layout(binding = 1) writeonly buffer To { vec2 to[]; };
void main() { to[i] = vec2(-from[i].y, from[i].x); }
#endif

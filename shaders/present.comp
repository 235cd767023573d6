#version 450
// Stretches RGBA pixels to a window's size and order of colours, and makes them opaque.
layout(local_size_x = 16, local_size_y = 8) in;
layout(push_constant) uniform Params { uvec2 from, to; uint blueFirst; };
layout(binding = 0) readonly buffer Pixels { uint pixels[]; };
layout(binding = 1) writeonly buffer Frame { uint frame[]; };

void main() {
	uvec2 at = gl_GlobalInvocationID.xy;
	if (any(greaterThanEqual(at, to))) return;
	uvec2 nearest = (at * from + from / 2) / to;
	uint pixel = pixels[nearest.y * from.x + nearest.x];
	if (blueFirst != 0) pixel = pixel >> 16 & 0xffu | pixel & 0xff00u | (pixel & 0xffu) << 16;
	frame[at.y * to.x + at.x] = pixel | 0xff000000u;
}

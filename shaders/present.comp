#version 450
// Stretches RGBA pixels to a window's size and order of colours, and makes them opaque.
// variant buffer:
// variant image: -DIMAGE
layout(local_size_x = 16, local_size_y = 8) in;
layout(push_constant) uniform Params { uvec2 from, to; uint blueFirst, isSRGB; };
#ifdef IMAGE
layout(binding = 0) uniform sampler2D picture;

// Fetching decodes an sRGB format, and the window wants what was stored.
uint pixelAt(uvec2 at) {
	vec3 colour = texelFetch(picture, ivec2(at), 0).rgb;
	if (isSRGB != 0) colour = mix(1.055 * pow(colour, vec3(1 / 2.4)) - 0.055, 12.92 * colour, lessThan(colour, vec3(0.0031308)));
	return packUnorm4x8(vec4(colour, 1));
}
#else
layout(binding = 0) readonly buffer Pixels { uint pixels[]; };

uint pixelAt(uvec2 at) { return pixels[at.y * from.x + at.x]; }
#endif
layout(binding = 1) writeonly buffer Frame { uint frame[]; };

void main() {
	uvec2 at = gl_GlobalInvocationID.xy;
	if (any(greaterThanEqual(at, to))) return;
	uint pixel = pixelAt((at * from + from / 2) / to);
	if (blueFirst != 0) pixel = pixel >> 16 & 0xffu | pixel & 0xff00u | (pixel & 0xffu) << 16;
	frame[at.y * to.x + at.x] = pixel | 0xff000000u;
}

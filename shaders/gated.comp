#version 450
// A copy or a zeroing of any bytes, for a region: the device can skip a dispatch, and not a transfer.
// variant copy: -DCOPY
// variant zero:
layout(local_size_x = 128) in;
#include "scoria_index.glsl"
layout(binding = 0) buffer Target { uint dst[]; };
#ifdef COPY
layout(binding = 1) readonly buffer Source { uint src[]; };
#endif
layout(push_constant) uniform Params {
	uint first, words;        // of the target
	uint firstMask, lastMask; // the bits that are written of its first and last word
	// The first word of the target starts shift bits into the source's word before next. None past last is read.
	uint next, shift, last;
};

void main() {
	uint i;
	if (!scoriaItem(words, i)) return;
	uint value = 0;
#ifdef COPY
	value = src[max(next + i, 1) - 1];
	if (shift != 0) value = value >> shift | src[min(next + i, last)] << (32 - shift);
#endif
	uint mask = (i == 0 ? firstMask : ~0u) & (i == words - 1 ? lastMask : ~0u);
	if (mask != ~0u) value = value & mask | dst[first + i] & ~mask;
	dst[first + i] = value;
}

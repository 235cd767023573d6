#version 450
// A workgroup takes a tile of the mask. The first build counts the rows that it keeps. The second gets the running sums
// of those counts, and copies 2^p.widthBits columns of the rows. The target is a ring: a row goes to its place modulo p.ring.
// variant count: -DCOUNTS
// variant move:
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
#include "bits.glsl"
#include "scoria_index.glsl"
#include "sum_before.glsl"

layout(constant_id = 1) const uint ITEMS = 1; // rows for each invocation, at most 32
layout(constant_id = 2) const uint WORDS = 1;
layout(constant_id = 3) const bool IS_NARROW = false;

// The lines of the source and the target are their columns.
layout(push_constant) uniform Params {
	uint rows, columns, ring;
	uint tileRows, tiles, widthBits;
	uint firstCount;
	Place mask, source, target;
} p;

BITS_INPUT(mask, 0, 1)
#ifdef COUNTS
layout(binding = 1) writeonly buffer Counts { uint counts[]; };
#else
layout(binding = 1) readonly buffer Starts { uint starts[]; };
BITS_INPUT(source, 2, WORDS)
BITS_OUTPUT(target, 3, WORDS, IS_NARROW)

shared uint keptRows[gl_WorkGroupSize.x * ITEMS];
#endif

void main() {
	uint id = gl_LocalInvocationID.x, tile = scoriaGroup() % p.tiles, firstColumn = scoriaGroup() / p.tiles << p.widthBits;
	if (firstColumn >= p.columns) return;
	uint begin = tile * p.tileRows, size = min(p.rows - begin, p.tileRows), kept = 0;
	[[unroll]] for (uint k = 0; k < ITEMS; k++) {
		uint i = id * ITEMS + k, bits = maskLoad(addressOf(p.mask, uvec2(0), begin + min(i, size - 1)), p.mask.packing).x;
		kept |= uint(i < size && bits != 0) << k;
	}
	uvec2 sums = sumBefore(bitCount(kept));
#ifdef COUNTS
	if (id == 0) counts[p.firstCount + tile] = sums.y;
#else
	for (uint place = sums.x; kept != 0; kept &= kept - 1) keptRows[place++] = begin + id * ITEMS + findLSB(kept);
	barrier();
	uint start = starts[p.firstCount + tile] % p.ring, room = p.ring - start;
	for (uint item = id; item < sums.y << p.widthBits; item += gl_WorkGroupSize.x) {
		uint i = item >> p.widthBits;
		uvec2 column = uvec2(firstColumn + item - (i << p.widthBits), 0);
		if (column.x >= p.columns) continue;
		uvec3 bits = sourceLoad(addressOf(p.source, column, keptRows[i]), p.source.packing);
		targetStore(addressOf(p.target, column, i < room ? start + i : i - room), p.target.packing, bits);
	}
#endif
}

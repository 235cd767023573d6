#version 450
// Fills the result of a compaction from the rings of its blocks. Row turn × p.ring + slot of the result
// lies in that slot of the ring of the block that kept it. An invocation finds the block by bisection.
layout(local_size_x_id = 0) in;
#include "bits.glsl"
#include "scoria_index.glsl"

layout(constant_id = 2) const uint WORDS = 1;
layout(constant_id = 3) const bool IS_NARROW = false;

// A line is a column and a slot. It runs along the blocks in the source, and along the turns in the target.
layout(push_constant) uniform Params {
	uint columns, slots, turns, blocks;
	uint ring, firstRow;
	uint firstStart, isLast; // the last blocks also zero the rows that no block fills
	Place source, target;
} p;

// The first row of each block, and the one after the last block's.
layout(binding = 0) readonly buffer Starts { uint starts[]; };
BITS_INPUT(source, 1, WORDS)
BITS_OUTPUT(target, 2, WORDS, IS_NARROW)

void main() {
	uint item, lines = p.columns * p.slots;
	if (!scoriaItem(lines * p.turns, item)) return;
	uint turn = item / lines;
	uvec2 line = lineAt(item - turn * lines, p.columns, lines);
	uint row = p.firstRow + turn * p.ring + line.y;
	bool isBeyond = row >= starts[p.firstStart + p.blocks];
	if (row < starts[p.firstStart] || isBeyond && p.isLast == 0) return;
	uvec3 bits = uvec3(0);
	if (!isBeyond) {
		uint block = 0;
		for (uint end = p.blocks; end - block > 1;) {
			uint middle = (block + end) / 2;
			if (starts[p.firstStart + middle] <= row) block = middle;
			else end = middle;
		}
		bits = sourceLoad(addressOf(p.source, line, block), p.source.packing);
	}
	targetStore(addressOf(p.target, line, turn), p.target.packing, bits);
}

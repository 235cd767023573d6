#version 450
// Copies a to y where y is adjacent along axis 0 and a along axis 1. Each invocation turns a block of 4×4 in
// its registers, and a workgroup is a tile of blocks, so both sides see whole cache lines without a barrier.
#extension GL_GOOGLE_include_directive : require
#include "element_walk.glsl"

layout(constant_id = 7) const uint BLOCKS_ACROSS = 8;

// The first two lengths count tiles, p.count counts them all, and p.scalars are the lengths in elements.
void main() {
	uint tile = scoriaGroup();
	if (tile >= p.count) return;
	uint column = 4 * (divide(tile, p.lengths[0]) * BLOCKS_ACROSS + gl_LocalInvocationID.x % BLOCKS_ACROSS);
	uint row = 4 * (divide(tile, p.lengths[1]) * (gl_WorkGroupSize.x / BLOCKS_ACROSS) + gl_LocalInvocationID.x / BLOCKS_ACROSS);
	if (column >= p.scalars[0] || row >= p.scalars[1]) return;
	uvec4 corner = locate(tile, 2) + column * p.strides[0] + row * p.strides[1];
	// Past an edge, the last column or row is read again.
	uint lastColumn = RAGGED ? p.scalars[0] - 1 - column : 3, lastRow = RAGGED ? p.scalars[1] - 1 - row : 3;

	uvec4 block[4];
	[[unroll]] for (uint i = 0; i < 4; i++) {
		uint at = corner[A] + min(i, lastColumn) * p.strides[0][A];
		if (A_ACCESS == PACKED) block[i] = aRawQuad(at);
		else block[i] = aRawEach(at + min(uvec4(0, 1, 2, 3), lastRow));
	}
	[[unroll]] for (uint j = 0; j < 4; j++) {
		if (j > lastRow) continue;
		uint at = corner[Y] + j * p.strides[1][Y];
		uvec4 line = uvec4(block[0][j], block[1][j], block[2][j], block[3][j]);
		if (!copiesBits()) line = fromFloat(toFloat(A_TYPE, withStickyBit(line)));
		if (Y_ACCESS == PACKED) {
			ySetRawQuad(at, line);
		} else {
			[[unroll]] for (uint i = 0; i < 4; i++) {
				if (i <= lastColumn) ySetRaw(at + i, line[i]);
			}
		}
	}
}

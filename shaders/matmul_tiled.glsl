// A product on any device: each invocation keeps its part of the tile in registers.
// With PACKED, slabs hold f16, and both factors' lines must run along k. Sums are f32 either way.
#ifdef PACKED
const uint IN_PACK = 8;
#else
const uint IN_PACK = 4;
#endif
#include "matmul_slabs.glsl"
#include "matmul_part.glsl"

const uint LINE_PACKS = SLAB_DEPTH / IN_PACK;
// It puts the packs of one line in different banks.
const uint PADDING = LINE_PACKS < BANK_QUADS ? BANK_QUADS / LINE_PACKS : 1;

uint dealtLine(bool factor, uint number) { return number; }

// Lines along k lie a quarter of the slab from the others of their quad, so that neighbouring invocations read neighbouring packs.
uint sideAt(bool factor, uint line) { return line % (tileSide(factor) / 4) * 4 + line / (tileSide(factor) / 4); }

uint packAt(bool factor, uint line, uint pack) {
	uint first = factor == A ? 0 : LINE_PACKS * (TILE_ROWS + PADDING);
	return first + (linesAlongK(factor) ? pack * (tileSide(factor) + PADDING) + line : line * (tileSide(factor) / 4) + pack);
}

// A block is a quad of rows or columns at IN_PACK values of k, in four packs.
struct Block {
	uvec4 first, second, third, fourth;
};

Block blockAt(bool factor, uint stage, uint quad, uint k) {
	uint at = stage + (linesAlongK(factor) ? packAt(factor, quad, k / IN_PACK) : packAt(factor, k, quad));
	uint apart = packsApart(factor, linesAlongK(factor) ? tileSide(factor) / 4 : 1, 0);
	return Block(packs[at], packs[at + apart], packs[at + 2 * apart], packs[at + 3 * apart]);
}

vec4 quadIn(uvec4 pack, uint quad) { return IN_PACK == 4 ? uintBitsToFloat(pack) : narrowQuad(F16, quad == 0 ? pack.xy : pack.zw); }

// Four values of k, with a column for each pack.
mat4 linesOf(Block block, uint quad) {
	return mat4(quadIn(block.first, quad), quadIn(block.second, quad), quadIn(block.third, quad), quadIn(block.fourth, quad));
}

vec4 addProducts(vec4 sums, vec4 row, mat4 columnsAtK) {
	return fma(row.wwww, columnsAtK[3], fma(row.zzzz, columnsAtK[2], fma(row.yyyy, columnsAtK[1], fma(row.xxxx, columnsAtK[0], sums))));
}

#define EACH(i, count) [[unroll]] for (uint i = 0; i < (count); i++)

// The blocks of b stay in registers while those of a pass. Some drivers unroll nothing, so the innermost work has no loop.
void multiplyBlocks(uint stage, uint firstK) {
	uvec2 first = firstQuads();
	mat4 b[QUADS_ACROSS][IN_PACK / 4];
	EACH(j, QUADS_ACROSS) {
		Block block = blockAt(B, stage, first.y + j * PARTS_ACROSS, firstK);
		EACH(quad, IN_PACK / 4) b[j][quad] = B_LINES_ALONG_K ? transpose(linesOf(block, quad)) : linesOf(block, quad);
	}
	EACH(i, QUADS_DOWN) {
		Block block = blockAt(A, stage, first.x + i * PARTS_DOWN, firstK);
		EACH(quad, IN_PACK / 4) {
			mat4 a = A_LINES_ALONG_K ? linesOf(block, quad) : transpose(linesOf(block, quad));
			EACH(j, QUADS_ACROSS) {
				mat4 columns = b[j][quad];
				sums[4 * i][j] = addProducts(sums[4 * i][j], a[0], columns);
				sums[4 * i + 1][j] = addProducts(sums[4 * i + 1][j], a[1], columns);
				sums[4 * i + 2][j] = addProducts(sums[4 * i + 2][j], a[2], columns);
				sums[4 * i + 3][j] = addProducts(sums[4 * i + 3][j], a[3], columns);
			}
		}
	}
}

void multiplyUnrolled(uint stage, uint firstK) {
	[[unroll]] for (uint k = 0; k < UNROLLED_DEPTH; k += IN_PACK) multiplyBlocks(stage, firstK + k);
}

void main() {
	if (!findTile()) return;
	clearPart();
	placeRuns();
	multiplyTile();
	storePart();
}

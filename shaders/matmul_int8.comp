#version 450
// A product of the rows of matmul_int8.glsl and quantised weights whose lines run along k, on integer dot products.
// An item is one block of one line. Each block's sum is an integer, and joins the f32 sums with its two scales.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_integer_dot_product : require
#include "matmul_tile.glsl"
#include "matmul_part.glsl"
#include "matmul_int8.glsl"
#include "weights.glsl"

layout(constant_id = 12) const uint B_TYPE = Q4_0;
BUFFER_VIEWS(a, 0, readonly)
BUFFER_VIEWS(b, 1, readonly)
WEIGHTS(b, B_TYPE)

const uint SLAB_BLOCKS = SLAB_DEPTH / BLOCK, LINES = TILE_ROWS + TILE_COLUMNS;
const uint A_ITEMS = TILE_ROWS * SLAB_BLOCKS, ITEMS = LINES * SLAB_BLOCKS, TURNS = (ITEMS + INVOCATIONS - 1) / INVOCATIONS;

// A block of a line is two packs of signed bytes, and a pair of facts. Those of a weight are its scale and
// any offset; for Q6_K, the scale of each pack. The sizes of stages count such blocks.
shared uvec4 packs[2 * SHARED_SIZE];
shared vec2 facts[SHARED_SIZE];

struct Item {
	uvec4 first, second, side;
	uint place;
};

Item fetched[TURNS];
uint lineStarts[TURNS];

uint dealtLine(uint turn) { return (turn * INVOCATIONS + gl_LocalInvocationIndex) / SLAB_BLOCKS; }
uint dealtBlock() { return gl_LocalInvocationIndex % SLAB_BLOCKS; }

// A line past the last is moved onto that, and only spoils sums that are not stored.
void placeLines() {
	[[unroll]] for (uint turn = 0; turn < TURNS; turn++) {
		if (dealtBefore(turn, A_ITEMS)) lineStarts[turn] = lineStart(p.a, min(corner.x + dealtLine(turn), p.m - 1)) / 4;
		else lineStarts[turn] = lineStart(p.b, min(corner.y + dealtLine(turn) - TILE_ROWS, p.n - 1)) / 4;
	}
}

Item loadRounded(uint line, uint k) {
	return Item(aPacks[line + k / 16], aPacks[line + k / 16 + 1], aPairs[firstFacts(4 * line, p.k) + k / BLOCK].xyxy, 0);
}

Item loadWeights(uint line, uint place) {
	uvec4 side = bSide(line, p.bLineLength, place);
	if (B_TYPE == Q8_0) return Item(bPacks[line + place / 16], bPacks[line + place / 16 + 1], side, place);
	return Item(bPacks[line + place / 32], uvec4(0), side, place);
}

// Past the end of k, the last block is loaded again, and given scales of zero.
void fetchSlab(uint firstK, bool isLast) {
	uint k = firstK + dealtBlock() * BLOCK, within = isLast ? min(k, p.k - BLOCK) : k;
	[[unroll]] for (uint turn = 0; turn < TURNS; turn++) {
		if (dealtBefore(turn, A_ITEMS)) fetched[turn] = loadRounded(lineStarts[turn], within);
		else if (dealtBefore(turn, ITEMS)) fetched[turn] = loadWeights(lineStarts[turn], p.bFirst + within);
		if (isLast && k >= p.k) fetched[turn].side = uvec4(0);
	}
}

// Takes a bias from each of four small bytes, with no borrow between them.
uvec4 lessBias(uvec4 bytes, uint bias) { return bytes + (128 - bias) * 0x01010101u ^ 0x80808080u; }

uvec4 weightBytes(Item item, uint pack) {
	if (B_TYPE == Q8_0) return pack == 0 ? item.first : item.second;
	uvec4 words = (pack == 0 ? item.first.xy : item.first.zw).xxyy, bytes;
	[[unroll]] for (uint i = 0; i < 4; i++) bytes[i] = storedQuad(B_TYPE, words[i], item.side, 16 * pack + 4 * i);
	return hasOffset(B_TYPE) ? bytes : lessBias(bytes, uint(quantBias(B_TYPE)));
}

vec2 weightFacts(Item item) {
	uint place = item.place & ~(BLOCK - 1);
	vec2 line = scaleAndOffset(B_TYPE, item.side, place);
	return B_TYPE == Q6_K ? vec2(line.x, scaleAndOffset(B_TYPE, item.side, place | 16).x) : line;
}

// The lines of a quad lie a quarter of the factor apart, so that neighbouring invocations read neighbouring packs.
uint slotOfRow(uint quad, uint i) { return i * (TILE_ROWS / 4) + quad; }
uint slotOfColumn(uint quad, uint i) { return TILE_ROWS + i * (TILE_COLUMNS / 4) + quad; }

void stashItem(uint stage, uint slot, uvec4 first, uvec4 second, vec2 pair) {
	uint block = dealtBlock();
	packs[2 * stage + 2 * block * LINES + slot] = first;
	packs[2 * stage + (2 * block + 1) * LINES + slot] = second;
	facts[stage + block * LINES + slot] = pair;
}

void stashSlab(uint stage) {
	[[unroll]] for (uint turn = 0; turn < TURNS; turn++) {
		Item item = fetched[turn];
		uint row = dealtLine(turn), column = row - TILE_ROWS;
		if (dealtBefore(turn, A_ITEMS)) stashItem(stage, slotOfRow(row / 4, row % 4), item.first, item.second, uintBitsToFloat(item.side.xy));
		else if (dealtBefore(turn, ITEMS)) stashItem(stage, slotOfColumn(column / 4, column % 4), weightBytes(item, 0), weightBytes(item, 1), weightFacts(item));
	}
}

int addDots(int sum, uvec4 a, uvec4 b) {
	[[unroll]] for (uint i = 0; i < 4; i++) sum += dotPacked4x8EXT(int(a[i]), int(b[i]));
	return sum;
}

// The weights of a quad of columns stay in registers while the rows pass.
void multiplyBlock(uint firstPack, uint firstFact, uint j) {
	uvec4 b[4][2];
	vec2 ofB[4];
	[[unroll]] for (uint c = 0; c < 4; c++) {
		uint slot = slotOfColumn(firstQuads().y + j * PARTS_ACROSS, c);
		b[c][0] = packs[firstPack + slot], b[c][1] = packs[firstPack + LINES + slot], ofB[c] = facts[firstFact + slot];
	}
	[[unroll]] for (uint row = 0; row < PART_ROWS; row++) {
		uint slot = slotOfRow(firstQuads().x + row / 4 * PARTS_DOWN, row % 4);
		uvec4 first = packs[firstPack + slot], second = packs[firstPack + LINES + slot];
		vec2 ofA = facts[firstFact + slot];
		[[unroll]] for (uint c = 0; c < 4; c++) {
			int early = addDots(0, first, b[c][0]);
			float product;
			if (B_TYPE == Q6_K) product = fma(float(early), ofB[c].x, float(addDots(0, second, b[c][1])) * ofB[c].y);
			else product = float(addDots(early, second, b[c][1])) * ofB[c].x;
			sums[row][j][c] = fma(product, ofA.x, sums[row][j][c]);
			if (hasOffset(B_TYPE)) sums[row][j][c] = fma(ofB[c].y, ofA.y, sums[row][j][c]);
		}
	}
}

void multiplyUnrolled(uint stage, uint firstK) {
	[[unroll]] for (uint k = 0; k < UNROLLED_DEPTH; k += BLOCK) {
		uint start = stage + (firstK + k) / BLOCK * LINES;
		[[unroll]] for (uint j = 0; j < QUADS_ACROSS; j++) multiplyBlock(2 * start, start, j);
	}
}

void main() {
	if (!findTile()) return;
	clearPart();
	placeLines();
	multiplyTile();
	storePart();
}

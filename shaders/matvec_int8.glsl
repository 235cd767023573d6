// The products of matvec.comp for quantised weights, with the vectors rounded to 8 bits in blocks of 32.
#include "int8_block.glsl"

// A block takes three packs: the bytes of each half, and then its scale and the sums of all its values and of each half's.
const uint STRETCH_BLOCKS = STRETCH_PACKS * QUADS / 8;

uint stagedAt(uint v, uint block, uint part) { return (v * 3 + part) * STRETCH_BLOCKS + block; }

void stageBlock(uint v, uint block, uint firstQuad) {
	vec4 x[8];
	[[unroll]] for (uint i = 0; i < 8; i++) x[i] = vectorQuad(firstQuad + i, true);
	Int8Block rounded = roundToInt8(x);
	[[unroll]] for (uint part = 0; part < 2; part++) staged[stagedAt(v, block, part)] = rounded.halves[part];
	staged[stagedAt(v, block, 2)] = floatBitsToUint(vec4(1, rounded.totals.x + rounded.totals.y, rounded.totals) * rounded.scale);
}

void stage(uint firstQuad, uint quads) {
	for (uint block = id % STAGERS; block < quads / 8; block += STAGERS) stageBlock(id / STAGERS, block, firstQuad + block * 8);
}

// Adds the products of the round, which is at a place in the stretch and at a pack of the rows.
void accumulate(uint place, uint pack) {
	[[unroll]] for (uint run = 0; run < QUADS; run += RUN) {
		uint block = place * QUADS / 8, part = QUADS == 4 ? place % 2 : run / 4;
		[[unroll]] for (uint v = 0; v < VECTORS; v++) {
			uvec4 x[2] = {staged[stagedAt(v, block, part)], staged[stagedAt(v, block, 1)]};
			vec4 facts = uintBitsToFloat(staged[stagedAt(v, block, 2)]);
			float total = RUN == 8 ? facts.y : facts[2 + run / 4];
			[[unroll]] for (uint r = 0; r < ROWS; r++) {
				int product = 0;
				[[unroll]] for (uint i = 0; i < RUN; i++) product += dotPacked4x8EXT(int(weightBytes(packs[r], sides[r], run + i)), int(x[i / 4][i % 4]));
				vec2 line = lineOf(sides[r], pack, run);
				float scaled = facts.x * float(product);
				if (quantBias(B_TYPE) != 0) scaled -= quantBias(B_TYPE) * total;
				sums[v * ROWS + r] += line.x * scaled;
				if (hasOffset(B_TYPE)) sums[v * ROWS + r] += line.y * total;
			}
		}
	}
}

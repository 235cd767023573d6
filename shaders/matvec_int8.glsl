// The products of matvec.comp for quantised weights, with the vectors rounded to 8 bits in blocks of 32.

// A block takes three packs: the bytes of each half, and then its scale and the sums of the halves' values.
const uint STRETCH_BLOCKS = STRETCH_PACKS * QUADS / 8;

uint stagedAt(uint v, uint block, uint part) { return (v * 3 + part) * STRETCH_BLOCKS + block; }

void stageBlock(uint v, uint block, uint firstQuad) {
	vec4 x[8];
	uvec4 peaks = uvec4(0);
	[[unroll]] for (uint i = 0; i < 8; i++) {
		x[i] = vectorQuad(v, firstQuad + i, true);
		peaks = max(peaks, floatBitsToUint(x[i]) & 0x7fffffffu); // as bits, NaN is the largest
	}
	float scale = uintBitsToFloat(max(max(peaks.x, peaks.y), max(peaks.z, peaks.w))) / 127, inverse = 1 / max(scale, 1e-37);
	vec2 totals = vec2(0);
	[[unroll]] for (uint part = 0; part < 2; part++) {
		uvec4 words;
		[[unroll]] for (uint i = 0; i < 4; i++) {
			vec4 rounded = roundEven(x[part * 4 + i] * inverse);
			uvec4 bytes = (uvec4(ivec4(rounded)) & 0xffu) << uvec4(0, 8, 16, 24);
			words[i] = bytes.x | bytes.y | bytes.z | bytes.w;
			totals[part] += dot(rounded, vec4(1));
		}
		staged[stagedAt(v, block, part)] = words;
	}
	staged[stagedAt(v, block, 2)] = floatBitsToUint(vec4(scale, totals * scale, 0));
}

void stage(uint firstQuad, uint quads) {
	[[unroll]] for (uint v = 0; v < VECTORS; v++) {
		// Each vector starts at other invocations, so that short stretches keep all of them busy.
		for (uint block = (id + v * STRETCH_BLOCKS) % INVOCATIONS; block < quads / 8; block += INVOCATIONS) {
			stageBlock(v, block, firstQuad + block * 8);
		}
	}
}

uint weightBytes(uvec4 pack, uvec4 side, uint quad) {
	if (B_TYPE == Q8_0) return pack[quad % 4];
	return B_TYPE == Q6_K ? sixBitQuad(pack[quad / 2], side, quad * 4) : pack[quad / 2] >> quad % 2 * 4 & 0x0f0f0f0fu;
}

// Adds the products of the round's p-th packs, which are at a place in the stretch and at a column.
void accumulate(uint p, uint place, uint column) {
	[[unroll]] for (uint run = 0; run < QUADS; run += 4) {
		uint block = place * QUADS / 8, part = (place * QUADS + run) / 4 % 2;
		[[unroll]] for (uint v = 0; v < VECTORS; v++) {
			uvec4 x = staged[stagedAt(v, block, part)];
			vec3 facts = uintBitsToFloat(staged[stagedAt(v, block, 2)].xyz);
			[[unroll]] for (uint r = 0; r < ROWS; r++) {
				int product = 0;
				[[unroll]] for (uint i = 0; i < 4; i++) product += dotPacked4x8EXT(int(weightBytes(packs[p][r], sides[p][r], run + i)), int(x[i]));
				vec2 line = scaleAndOffset(B_TYPE, sides[p][r], column + run * 4);
				sums[v * ROWS + r] += line.x * facts.x * float(product);
				if (B_TYPE != Q8_0) sums[v * ROWS + r] += (line.y - quantBias(B_TYPE) * line.x) * (part == 0 ? facts.y : facts.z);
			}
		}
	}
}

// The products of matvec.comp in f32.

// Lanes read neighbouring packs, so those lie side by side. The extra one spreads the writes over the banks.
uint stagedAt(uint v, uint pack, uint quad) { return (v * QUADS + quad) * (STRETCH_PACKS + 1) + pack; }

// So many quads of each vector are loaded before the first is awaited.
const uint BATCH = VECTORS == 1 ? 4 : VECTORS == 2 ? 2 : 1;

void stage(uint firstQuad, uint quads) {
	for (uint first = id; first < quads; first += BATCH * INVOCATIONS) {
		vec4 x[BATCH][VECTORS];
		[[unroll]] for (uint i = 0; i < BATCH; i++) {
			uint quad = first + i * INVOCATIONS;
			[[unroll]] for (uint v = 0; v < VECTORS; v++) x[i][v] = vectorQuad(v, firstQuad + min(quad, quads - 1), quad < quads);
		}
		[[unroll]] for (uint i = 0; i < BATCH; i++) {
			uint quad = first + i * INVOCATIONS;
			if (quad < quads) {
				[[unroll]] for (uint v = 0; v < VECTORS; v++) staged[stagedAt(v, quad / QUADS, quad % QUADS)] = floatBitsToUint(x[i][v]);
			}
		}
	}
}

vec4 weightQuad(uvec4 pack, uvec4 side, uint quad) {
	if (isQuantised(B_TYPE)) return quantQuad(B_TYPE, pack[quad * 4 / QUADS], side, quad * 4);
	return isNarrow(B_TYPE) ? narrowQuad(B_TYPE, quad == 0 ? pack.xy : pack.zw) : uintBitsToFloat(pack);
}

// So many quads share a scale, which is applied once to their sum.
const uint RUN = B_TYPE == Q6_K ? 4 : QUADS;

// Adds the products of the round's p-th packs, which are at a place in the stretch and at a column.
void accumulate(uint p, uint place, uint column) {
	[[unroll]] for (uint run = 0; run < QUADS; run += RUN) {
		float products[VECTORS][ROWS], totals[VECTORS];
		[[unroll]] for (uint i = 0; i < RUN; i++) {
			vec4 w[ROWS];
			[[unroll]] for (uint r = 0; r < ROWS; r++) w[r] = weightQuad(packs[p][r], sides[p][r], run + i);
			[[unroll]] for (uint v = 0; v < VECTORS; v++) {
				vec4 x = uintBitsToFloat(staged[stagedAt(v, place, run + i)]);
				totals[v] = (i == 0 ? 0 : totals[v]) + x.x + x.y + x.z + x.w;
				[[unroll]] for (uint r = 0; r < ROWS; r++) {
					products[v][r] = (i == 0 ? 0 : products[v][r]) + w[r].x * x.x + w[r].y * x.y + w[r].z * x.z + w[r].w * x.w;
				}
			}
		}
		[[unroll]] for (uint r = 0; r < ROWS; r++) {
			vec2 line = isQuantised(B_TYPE) ? scaleAndOffset(B_TYPE, sides[p][r], column + run * 4) : vec2(1, 0);
			[[unroll]] for (uint v = 0; v < VECTORS; v++) {
				sums[v * ROWS + r] += line.x * products[v][r];
				if (B_TYPE == Q4_K) sums[v * ROWS + r] += line.y * totals[v];
			}
		}
	}
}

// The products of matvec.comp in f32.

// Lanes read neighbouring packs, so those lie side by side. The extra one spreads the writes over the banks.
uint stagedAt(uint v, uint pack, uint quad) { return (v * QUADS + quad) * (STRETCH_PACKS + 1) + pack; }

// An invocation loads so many quads before it awaits the first.
const uint SHARE = (STRETCH_PACKS * QUADS + STAGERS - 1) / STAGERS, BATCH = SHARE < 4 ? SHARE : 4;

// What lies past the end is staged as well and never used. With no branch here, the wait for the weights can overlap.
void stage(uint firstQuad, uint quads) {
	uint done = 0;
	do {
		vec4 x[BATCH];
		[[unroll]] for (uint i = 0; i < BATCH; i++) {
			uint quad = done + i * STAGERS + id % STAGERS;
			x[i] = vectorQuad(firstQuad + min(quad, quads - 1), quad < quads);
		}
		[[unroll]] for (uint i = 0; i < BATCH; i++) {
			uint quad = done + i * STAGERS + id % STAGERS;
			if (STAGERS <= STRETCH_PACKS * QUADS || quad < quads) staged[stagedAt(id / STAGERS, quad / QUADS, quad % QUADS)] = floatBitsToUint(x[i]);
		}
		done += BATCH * STAGERS;
	} while (SHARE > BATCH && done < quads);
}

// A scale is applied once to the sum of its quants' products, unless the vectors are too many for a second set of sums.
bool scalesSums() { return isQuantised(B_TYPE) && VECTORS <= 2; }

// For that, a biased quant is moved to the top of its byte, where it has the byte's sign, and is converted as so many
// times its value. Taking the bias out of the sum would be cheaper, but a zero weight would then not hide a huge value.
const uint MAGNIFIED = B_TYPE == Q4_0 ? 16 : B_TYPE == Q5_0 ? 8 : B_TYPE == Q6_K ? 4 : 1;

vec4 magnifiedQuad(uvec4 pack, uvec4 side, uint quad) {
	uint word = pack[quad * 4 / QUADS], high = quad % 2;
	uint ofFour = (word ^ 0x88888888u) << 4 - high * 4 & 0xf0f0f0f0u;
	uint ofFive = (high == 0 ? word << 3 : word >> 1) & 0x78787878u | ~side.w << 7 - quad & 0x80808080u;
	uint ofSix = (high == 0 ? word << 2 : word >> 2) & 0x3c3c3c3cu | (side[quad / 4] ^ 0xaaaaaaaau) << 6 - quad % 4 * 2 & 0xc0c0c0c0u;
	return signedBytes(B_TYPE == Q4_0 ? ofFour : B_TYPE == Q5_0 ? ofFive : B_TYPE == Q6_K ? ofSix : word);
}

// A bias goes with the offset, which is exact: a scale and a quant have at most 24 bits together.
vec4 weightQuad(uvec4 pack, uvec4 side, vec2 line, uint quad) {
	if (!isQuantised(B_TYPE)) return isNarrow(B_TYPE) ? narrowQuad(B_TYPE, quad == 0 ? pack.xy : pack.zw) : uintBitsToFloat(pack);
	if (scalesSums() && !hasOffset(B_TYPE)) return magnifiedQuad(pack, side, quad);
	uint bytes = weightBytes(pack, side, quad);
	if (scalesSums()) return unsignedBytes(bytes);
	return B_TYPE == Q8_0 ? signedBytes(bytes) * line.x : unsignedBytes(bytes) * line.x + (line.y - quantBias(B_TYPE) * line.x);
}

float plusDot(float sum, vec4 w, vec4 x) { return sum + w.x * x.x + w.y * x.y + w.z * x.z + w.w * x.w; }

// Adds the products of the round, which is at a place in the stretch and at a pack of the rows.
void accumulate(uint place, uint pack) {
	[[unroll]] for (uint run = 0; run < QUADS; run += RUN) {
		vec2 lines[ROWS];
		float products[VECTORS][ROWS], totals[VECTORS];
		[[unroll]] for (uint r = 0; r < ROWS; r++) lines[r] = lineOf(sides[r], pack, run);
		[[unroll]] for (uint i = 0; i < RUN; i++) {
			vec4 w[ROWS];
			[[unroll]] for (uint r = 0; r < ROWS; r++) w[r] = weightQuad(packs[r], sides[r], lines[r], run + i);
			[[unroll]] for (uint v = 0; v < VECTORS; v++) {
				vec4 x = uintBitsToFloat(staged[stagedAt(v, place, run + i)]);
				totals[v] = (i == 0 ? 0 : totals[v]) + x.x + x.y + x.z + x.w;
				[[unroll]] for (uint r = 0; r < ROWS; r++) {
					if (scalesSums()) products[v][r] = plusDot(i == 0 ? 0 : products[v][r], w[r], x);
					else sums[v * ROWS + r] = plusDot(sums[v * ROWS + r], w[r], x);
				}
			}
		}
		[[unroll]] for (uint i = 0; i < (scalesSums() ? SQUARES : 0); i++) {
			sums[i] += lines[i % ROWS].x / MAGNIFIED * products[i / ROWS][i % ROWS];
			if (hasOffset(B_TYPE)) sums[i] += lines[i % ROWS].y * totals[i / ROWS];
		}
	}
}

// Brings a step's keys, and then its values, into shared memory as f16. Each waits in registers first, so that its loads
// run beside the products. The values are transposed: matrix units load widest along the axis that they sum over.

// A pack of padding puts neighbouring lines in different banks.
const uint LINE_PACKS = PADDED_DIM / 8, KEY_STRIDE = LINE_PACKS + 1, VALUE_STRIDE = STEP_KEYS / 8 + 1;
shared uvec4 stage[STEP_KEYS * KEY_STRIDE > PADDED_DIM * VALUE_STRIDE ? STEP_KEYS * KEY_STRIDE : PADDED_DIM * VALUE_STRIDE];
// For each column, the first keys whose values were taken out as +∞ and as -∞. A NaN counts as both.
shared uint firstInfinite[2][PADDED_DIM];

// An item of the keys is a pack, and one of the values is the same pack of two keys.
const uint PAIRS = STEP_KEYS / 2, KEY_ITEMS = STEP_KEYS * LINE_PACKS, VALUE_ITEMS = PAIRS * LINE_PACKS;
const uint KEY_FETCHES = (KEY_ITEMS + INVOCATIONS - 1) / INVOCATIONS, VALUE_FETCHES = (VALUE_ITEMS + INVOCATIONS - 1) / INVOCATIONS;
Loaded fetchedKeys[KEY_FETCHES], fetchedValues[VALUE_FETCHES][2];
uint keyStart, lastKeyStart, valueStart; // where the first items are, if a step starts at the first key; and the same in the last

const Loaded NOTHING = Loaded(uvec4(0), uvec4(0));

uvec4 toHalves(uint type, Loaded x) {
	if (ALIGNED && type == F16) return x.low;
	Pack wide = widened(type, x);
	return halfPack(wide[0], wide[1]);
}

uint item(uint i) { return i * INVOCATIONS + gl_LocalInvocationID.x; }
bool isItem(uint i, uint items) { return (i + 1) * INVOCATIONS <= items || item(i) < items; }
bool isInLine(uint pack) { return PACKS == LINE_PACKS || pack < PACKS; }

// How far an item lies from the invocation's first, in rows and columns of some width. With a width that divides the workgroup, it is constant.
uint rowsOn(uint i, uint width) { return INVOCATIONS % width == 0 ? i * (INVOCATIONS / width) : item(i) / width - item(0) / width; }
uint columnsOn(uint i, uint width) { return INVOCATIONS % width == 0 ? 0 : item(i) % width - item(0) % width; }

uint keyOf(uint i) { return item(0) / LINE_PACKS + rowsOn(i, LINE_PACKS); }
uint keyPack(uint i) { return item(0) % LINE_PACKS + columnsOn(i, LINE_PACKS); }

// Neighbours take 32 bytes of a line, as memory likes, and then other keys, as the banks do.
const uint RUN = 2 - LINE_PACKS % 2;
uint valuePair(uint i) { return (item(0) % (RUN * PAIRS) + columnsOn(i, RUN * PAIRS)) / RUN; }
uint valuePack(uint i) { return item(0) / (RUN * PAIRS) * RUN + item(0) % RUN + rowsOn(i, RUN * PAIRS) * RUN; }

// Keys past the end load the last one again, so that no load waits for a branch.
void fetchKeys(uint first) {
	EACH(i, KEY_FETCHES) {
		uint pack = keyPack(i), along = PLACE(K_TYPE, 0, columnsOn(i, LINE_PACKS));
		uint place = min(keyStart + (first + rowsOn(i, LINE_PACKS)) * keyStride(), lastKeyStart) + along;
		fetchedKeys[i] = isItem(i, KEY_ITEMS) && isInLine(pack) ? kLoad(place, pack) : NOTHING;
	}
}

void stageKeys() {
	EACH(i, KEY_FETCHES) if (isItem(i, KEY_ITEMS)) stage[keyOf(i) * KEY_STRIDE + keyPack(i)] = toHalves(K_TYPE, fetchedKeys[i]);
}

void fetchValues(uint first, bool isEdge) {
	EACH(i, VALUE_FETCHES) EACH(h, 2) {
		uint pack = valuePack(i);
		uint place = valueStart + (first + columnsOn(i, RUN * PAIRS) * (2 / RUN) + h) * valueStride() + PLACE(V_TYPE, 0, rowsOn(i, RUN * PAIRS) * RUN);
		if (isEdge) place = valuePlace(min(first + 2 * valuePair(i) + h, tile.end - 1), pack);
		fetchedValues[i][h] = isItem(i, VALUE_ITEMS) && isInLine(pack) ? vLoad(place, pack) : NOTHING;
	}
}

void stageValues() {
	EACH(i, VALUE_FETCHES) if (isItem(i, VALUE_ITEMS)) {
		uvec4 a = toHalves(V_TYPE, fetchedValues[i][0]), b = toHalves(V_TYPE, fetchedValues[i][1]);
		uint at = 8 * valuePack(i) * VALUE_STRIDE + valuePair(i) / 4;
		EACH(c, 8) stage[at + c * VALUE_STRIDE][valuePair(i) % 4] = packFloat2x16(f16vec2(unpackFloat2x16(a[c / 2])[c % 2], unpackFloat2x16(b[c / 2])[c % 2]));
	}
}

// A product would carry a value that is not finite into the rows that mask it, so it is put back at the end.
void takeOutInfinite(uint first) {
	const uint COLUMN_PACKS = STEP_KEYS / 8;
	[[dont_unroll]] for (uint i = item(0); i < PADDED_DIM * COLUMN_PACKS; i += INVOCATIONS) {
		uint column = i / COLUMN_PACKS, at = column * VALUE_STRIDE + i % COLUMN_PACKS;
		uvec4 infinite = (stage[at] & 0x7c007c00u) + 0x04000400u >> 15 & 0x10001u;
		if (infinite == uvec4(0)) continue;
		[[dont_unroll]] for (uint j = 0; j < 8; j++) {
			uint bits = stage[at][j / 2] >> j % 2 * 16 & 0xffffu, key = first + i % COLUMN_PACKS * 8 + j;
			if ((bits & 0x7c00u) != 0x7c00u) continue;
			if (bits != 0xfc00u) atomicMin(firstInfinite[0][column], key);
			if (bits != 0x7c00u) atomicMin(firstInfinite[1][column], key);
		}
		stage[at] &= ~(infinite * 0xffffu);
	}
	barrier();
}

vec4 putBackInfinite(vec4 sums, uint quad, uint end) {
	EACH(i, 4) {
		bool plus = firstInfinite[0][4 * quad + i] < end, minus = firstInfinite[1][4 * quad + i] < end;
		if (plus || minus) sums[i] += uintBitsToFloat(plus && minus ? 0x7fc00000u : plus ? 0x7f800000u : 0xff800000u);
	}
	return sums;
}

void startStaging() {
	keyStart = keyPlace(keyOf(0), keyPack(0));
	lastKeyStart = keyPlace(tile.end - 1, keyPack(0));
	valueStart = valuePlace(2 * valuePair(0), valuePack(0));
	if (tile.begin < tile.end) fetchKeys(tile.begin);
	for (uint d = gl_LocalInvocationID.x; d < PADDED_DIM; d += INVOCATIONS) firstInfinite[0][d] = firstInfinite[1][d] = MOST_KEYS;
}

// Brings slabs of the factors to shared memory, for the kernels that multiply floats. Slabs keep the factors' own lines.
// The kernel defines IN_PACK: 4 if a pack there holds f32, and 8 if it holds f16.
#include "matmul_tile.glsl"
#include "matmul_factors.glsl"

shared uvec4 packs[SHARED_SIZE];

// Each kernel defines these: the order in which a slab's lines are dealt out, which may change within each eight;
// the row or column that a line along k is; and where a line's packs go.
uint dealtLine(bool factor, uint number);
uint sideAt(bool factor, uint line);
uint packAt(bool factor, uint line, uint pack);

uint packsApart(bool factor, uint lines, uint packs) { return packAt(factor, lines, packs) - packAt(factor, 0, 0); }

const uint A_RUN = A_TYPE == F32 ? IN_PACK : 8, B_RUN = B_TYPE == F32 ? IN_PACK : B_TYPE >= Q8_0 ? QUANTISED_RUN : 8;

uint runLength(bool factor) { return factor == A ? A_RUN : B_RUN; }
uint tileSide(bool factor) { return factor == A ? TILE_ROWS : TILE_COLUMNS; }
uint lineLength(bool factor) { return linesAlongK(factor) ? SLAB_DEPTH : tileSide(factor); }

// The runs of both factors are dealt out as one list, so that no invocation holds more than its share.
const uint A_RUNS = TILE_ROWS * SLAB_DEPTH / A_RUN, RUNS = A_RUNS + TILE_COLUMNS * SLAB_DEPTH / B_RUN;
const uint TURNS = (RUNS + INVOCATIONS - 1) / INVOCATIONS;

Run fetched[TURNS];
uvec2 places[TURNS]; // in the first slab: see placeOfRun

// Where each turn is the same lines further on, this counts them, so that one address can serve all turns.
uint linesBefore(bool factor, uint turn) {
	uint inLine = lineLength(factor) / runLength(factor), before = turn * INVOCATIONS - (factor == A ? 0 : A_RUNS);
	return before % INVOCATIONS == 0 && INVOCATIONS % (8 * inLine) == 0 ? before / inLine : 0;
}

// Returns the line, after those, and the first element of this invocation's run within the slab.
uvec2 dealtRun(bool factor, uint turn) {
	uint inLine = lineLength(factor) / runLength(factor);
	uint index = turn * INVOCATIONS - (factor == A ? 0 : A_RUNS) - linesBefore(factor, turn) * inLine + gl_LocalInvocationIndex;
	return uvec2(dealtLine(factor, index / inLine), index % inLine * runLength(factor));
}

// Turns a row or column and a k into a line and an element of it.
uvec2 inLines(bool factor, uint side, uint k) { return linesAlongK(factor) ? uvec2(side, k) : uvec2(k, side); }

uvec2 sizeOf(bool factor) { return inLines(factor, factor == A ? p.m : p.n, p.k); }

uvec2 runAt(bool factor, uint turn, uint firstK) {
	uvec2 at = dealtRun(factor, turn) + uvec2(linesBefore(factor, turn), 0);
	if (linesAlongK(factor)) at.x = sideAt(factor, at.x);
	return inLines(factor, factor == A ? corner.x : corner.y, firstK) + at;
}

#ifdef CONVOLVES
#include "conv_gather.glsl"
#endif

void placeRuns() {
#ifdef CONVOLVES
	placeWindows();
#endif
	[[unroll]] for (uint turn = 0; turn < TURNS; turn++) {
		if (dealtBefore(turn, A_RUNS)) places[turn] = placeOfRun(A, runAt(A, turn, 0), sizeOf(A));
		else places[turn] = placeOfRun(B, runAt(B, turn, 0), sizeOf(B));
	}
}

Run fetchRun(bool factor, uint turn, uint firstK, bool isLast) {
#ifdef CONVOLVES
	if (factor == IMAGE) return gatherRun(turn, firstK, isLast);
#endif
	if (isLast || !isAligned(factor)) return loadRun(factor, runAt(factor, turn, firstK), sizeOf(factor), IN_PACK);
	return loadPlacedRun(factor, places[turn], firstK, IN_PACK);
}

void fetchSlab(uint firstK, bool isLast) {
	[[unroll]] for (uint turn = 0; turn < TURNS; turn++) {
		if (dealtBefore(turn, A_RUNS)) fetched[turn] = fetchRun(A, turn, firstK, isLast);
		else if (dealtBefore(turn, RUNS)) fetched[turn] = fetchRun(B, turn, firstK, isLast);
	}
}

void stashRun(bool factor, uint turn, uint stage) {
	uvec2 at = dealtRun(factor, turn);
	uint first = stage + packAt(factor, at.x, at.y / IN_PACK);
	[[unroll]] for (uint i = 0; i < runLength(factor) / IN_PACK; i++) {
		packs[first + packsApart(factor, linesBefore(factor, turn), i)] = IN_PACK == 8 ? halfPackOf(factor, fetched[turn], i) : floatBitsToUint(quadOf(factor, fetched[turn], i));
	}
}

void stashSlab(uint stage) {
	[[unroll]] for (uint turn = 0; turn < TURNS; turn++) {
		if (dealtBefore(turn, A_RUNS)) stashRun(A, turn, stage);
		else if (dealtBefore(turn, RUNS)) stashRun(B, turn, stage);
	}
}

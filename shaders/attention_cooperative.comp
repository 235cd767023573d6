#version 450
// Attention on matrix units. Subgroups keep their rows' queries and sums as fragments, and all share the keys and
// values, staged as f16. Which invocation holds which element is unspecified, so the softmax goes through memory.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require
#include "attention.glsl"

layout(constant_id = 8) const uint PART_ROWS = 16;
layout(constant_id = 9) const uint SLICES = 1; // subgroups with the same rows, which take the fragments of keys and of sums in turn
layout(constant_id = 10) const uint PADDED_DIM = 64;
layout(constant_id = 11) const uint M = 16;
layout(constant_id = 12) const uint N = 16;
layout(constant_id = 13) const uint K = 16;
layout(constant_id = 14) const uint INVOCATIONS = 128;
layout(constant_id = 15) const uint BOARD_PACKS = 0; // of each query, which stay on the board to spare registers: all or none

#include "attention_staging.glsl"

#define FragmentA coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA>
#define FragmentB coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB>
#define FragmentC coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
const int ROW_MAJOR = gl_CooperativeMatrixLayoutRowMajor, COLUMN_MAJOR = gl_CooperativeMatrixLayoutColumnMajor;

// The fragments of one subgroup.
const uint DOWN = PART_ROWS / M, KEYS_ACROSS = STEP_KEYS / N / SLICES, SUMS_ACROSS = (PADDED_DIM / N + SLICES - 1) / SLICES;

// In the softmax, LANES invocations of a subgroup share a row.
const uint BOARD_QUADS = STEP_KEYS / 4, BOARD_STRIDE = BOARD_QUADS + BOARD_PACKS + 1;
const uint LANES = INVOCATIONS / TILE_ROWS, LANE_QUADS = BOARD_QUADS / LANES, SUBGROUP_ROWS = PART_ROWS / SLICES;

// The heaviest key gets a weight between these powers of two: small weights then stay
// normal in f16, and the sums seldom need shrinking.
const float LEAST_TOP = 7, MOST_TOP = 15;

// A line for each row: its scores, and then its weights. The queries come in through it, and the sums leave.
shared uvec4 board[TILE_ROWS * BOARD_STRIDE];
// The factor for the sums of each row.
shared vec4 shrinks[TILE_ROWS / 4];

FragmentA queries[DOWN][PADDED_DIM / K];
FragmentC values[DOWN][SUMS_ACROSS];
float reference, weight, exponents;
uint rowEnd;

// Neighbouring invocations take neighbouring rows, and so different banks.
uint lane() { return gl_SubgroupInvocationID / SUBGROUP_ROWS; }
uint laneRow() { return gl_SubgroupID * SUBGROUP_ROWS + gl_SubgroupInvocationID % SUBGROUP_ROWS; }
uint laneQuad(uint j) { return lane() * LANE_QUADS + j; }
uint laneLine() { return laneRow() * BOARD_STRIDE; }

uint fragmentRow(uint i) { return gl_SubgroupID / SLICES * PART_ROWS + i * M; }
uint fragmentColumn(uint j) { return (j * SLICES + gl_SubgroupID % SLICES) * N; }
bool hasSums(uint j) { return PADDED_DIM / N % SLICES == 0 || fragmentColumn(j) < PADDED_DIM; }

uvec4 queryHalves(uint pack) { return toHalves(Q_TYPE, pack < PACKS ? qLoad(queryPlace(tile.firstRow + laneRow(), pack), pack) : NOTHING); }

FragmentA halvesOnBoard(uint i, uint pack) {
	FragmentA halves;
	coopMatLoad(halves, board, fragmentRow(i) * BOARD_STRIDE + pack, BOARD_STRIDE, ROW_MAJOR);
	return halves;
}

void loadQueries() {
	if (BOARD_PACKS > 0) {
		for (uint pack = lane(); pack < BOARD_PACKS; pack += LANES) board[laneLine() + BOARD_QUADS + pack] = queryHalves(pack);
		return;
	}
	const uint AT_ONCE = 8 * BOARD_QUADS / K;
	EACH(round, (PADDED_DIM / K + AT_ONCE - 1) / AT_ONCE) {
		EACH(j, LANE_QUADS) board[laneLine() + laneQuad(j)] = queryHalves(round * BOARD_QUADS + laneQuad(j));
		barrier();
		EACH(i, DOWN) EACH(d, min(AT_ONCE, PADDED_DIM / K - round * AT_ONCE)) queries[i][round * AT_ONCE + d] = halvesOnBoard(i, d * K / 8);
		barrier();
	}
}

void score() {
	EACH(j, KEYS_ACROSS) {
		FragmentC scores[DOWN];
		EACH(i, DOWN) scores[i] = FragmentC(0);
		EACH(d, PADDED_DIM / K) {
			FragmentB keys;
			coopMatLoad(keys, stage, fragmentColumn(j) * KEY_STRIDE + d * K / 8, KEY_STRIDE, COLUMN_MAJOR);
			EACH(i, DOWN) {
				if (BOARD_PACKS > 0) queries[i][d] = halvesOnBoard(i, BOARD_QUADS + d * K / 8);
				scores[i] = coopMatMulAdd(queries[i][d], keys, scores[i]);
			}
		}
		EACH(i, DOWN) coopMatStore(scores[i], board, fragmentRow(i) * BOARD_STRIDE + fragmentColumn(j) / 4, BOARD_STRIDE, ROW_MAJOR);
	}
}

bvec4 isSeen(uint first, uint j, bool isEdge) {
	return isEdge ? lessThan(first + 4 * laneQuad(j) + uvec4(0, 1, 2, 3), uvec4(rowEnd)) : bvec4(true);
}

float total(vec4 x) { return x.x + x.y + x.z + x.w; }

// Turns the scores on the board into weights.
void weigh(uint first, bool isEdge) {
	vec4 scores[LANE_QUADS];
	float highest = LOWEST;
	EACH(j, LANE_QUADS) {
		scores[j] = mix(vec4(LOWEST), uintBitsToFloat(board[laneLine() + laneQuad(j)]) * p.scale, isSeen(first, j, isEdge));
		EACH(c, 4) highest = max(highest, scores[j][c]);
	}
	controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
	EACH(i, findMSB(LANES)) highest = max(highest, subgroupShuffleXor(highest, SUBGROUP_ROWS << i));
	bool overflows = highest - reference > MOST_TOP;
	float raised = overflows ? highest - LEAST_TOP : reference, shrink = overflows ? exp2(reference - raised) : 1;
	reference = raised;
	weight *= shrink;
	if (lane() == 0) shrinks[laneRow() / 4][laneRow() % 4] = shrink;

	EACH(j, LANE_QUADS) {
		vec4 four = mix(vec4(UNSEEN), scores[j] - reference, isSeen(first, j, isEdge));
		scores[j] = exp2(four);
		exponents += total(four);
		weight += total(scores[j]);
	}
	if (LANE_QUADS == 1) {
		EACH(c, 2) board[laneLine() + lane() / 2][lane() % 2 * 2 + c] = halfPack(scores[0], scores[0])[c];
	} else {
		EACH(j, LANE_QUADS / 2) board[laneLine() + lane() * (LANE_QUADS / 2) + j] = halfPack(scores[2 * j], scores[2 * j + 1]);
	}
}

void shrinkValues() {
	EACH(i, DOWN) {
		uint row = fragmentRow(i) + gl_SubgroupInvocationID % M;
		if (!subgroupAny(shrinks[row / 4][row % 4] != 1)) continue;
		FragmentC shrink;
		coopMatLoad(shrink, shrinks, fragmentRow(i) / 4, 0, COLUMN_MAJOR); // every column is the same
		EACH(j, SUMS_ACROSS) values[i][j] = values[i][j] * shrink;
	}
}

void addValues() {
	FragmentA shares[DOWN][STEP_KEYS / K];
	EACH(i, DOWN) EACH(step, STEP_KEYS / K) shares[i][step] = halvesOnBoard(i, step * K / 8);
	EACH(j, SUMS_ACROSS) if (hasSums(j)) EACH(step, STEP_KEYS / K) {
		FragmentB value;
		coopMatLoad(value, stage, fragmentColumn(j) * VALUE_STRIDE + step * K / 8, VALUE_STRIDE, COLUMN_MAJOR);
		EACH(i, DOWN) values[i][j] = coopMatMulAdd(shares[i][step], value, values[i][j]);
	}
}

void attend(uint first, bool isEdge) {
	stageKeys();
	fetchValues(first, isEdge);
	barrier();
	score();
	barrier();
	stageValues();
	fetchKeys(first + STEP_KEYS);
	weigh(first, isEdge);
	barrier();
	if (isEdge) takeOutInfinite(first);
	shrinkValues();
	addValues();
	barrier();
}

void emitRows() {
	weight = keepingNaN(vec4(weight), vec4(exponents)).x;
	EACH(i, findMSB(LANES)) weight += subgroupShuffleXor(weight, SUBGROUP_ROWS << i);
	[[dont_unroll]] for (uint first = 0; first < QUADS; first += BOARD_QUADS) {
		EACH(i, DOWN) EACH(j, min(KEYS_ACROSS, SUMS_ACROSS)) {
			coopMatStore(values[i][j], board, fragmentRow(i) * BOARD_STRIDE + fragmentColumn(j) / 4, BOARD_STRIDE, ROW_MAJOR);
		}
		barrier();
		[[dont_unroll]] for (uint at = lane(); at < min(BOARD_QUADS, QUADS - first); at += LANES) {
			vec4 sums = putBackInfinite(uintBitsToFloat(board[laneLine() + at]), first + at, rowEnd);
			emit(tile.firstRow + laneRow(), first + at, Sums(sums, reference, weight));
		}
		barrier();
		// The fragments move up, because an index would put them in memory.
		EACH(i, DOWN) EACH(j, SUMS_ACROSS - min(KEYS_ACROSS, SUMS_ACROSS)) values[i][j] = values[i][j + KEYS_ACROSS];
	}
}

void main() {
	if (!findTile()) return;
	startStaging();
	loadQueries();
	EACH(i, DOWN) EACH(j, SUMS_ACROSS) values[i][j] = FragmentC(0);
	reference = LOWEST;
	weight = exponents = 0;
	for (uint first = tile.begin; first < tile.edge; first += STEP_KEYS) attend(first, false);
	rowEnd = min(keysSeen(tile.firstRow + laneRow()), tile.end);
	for (uint first = tile.edge; first < tile.end; first += STEP_KEYS) attend(first, true);
	emitRows();
}

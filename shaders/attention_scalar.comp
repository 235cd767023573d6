#version 450
// Attention with the queries and their sums in registers. A team of lanes holds up to four rows, each lane a part
// of the line. For a prompt the teams take different rows. For decoding they take different keys, and merge at the end.
// variant plain:
// variant minimal: -DFOUR_BINDINGS
// variant subgroup: -DSUBGROUPS
#extension GL_GOOGLE_include_directive : require
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require
#endif
#include "attention.glsl"

layout(constant_id = 8) const uint PART_ROWS = 4;
layout(constant_id = 9) const uint LANES = 1;
layout(constant_id = 10) const uint KEY_TEAMS = 1;
layout(constant_id = 11) const uint EXCHANGE_QUADS = 1;
layout(constant_id = 12) const bool IS_PINNED = false; // subgroups are full, and no narrower than a team

const uint INVOCATIONS = gl_WorkGroupSize.x;
const uint LANE_PACKS = (PACKS + LANES - 1) / LANES;
const uint TEAM_KEYS = STEP_KEYS / KEY_TEAMS;
const uint ROW_TEAMS = TILE_ROWS / PART_ROWS;

// Where the lanes divide evenly among the rows, each weighs the keys for just one. It then has the rows
// in an order of its own, with that one first, so that any two lanes trade the same registers.
const uint ORDERS = LANES % PART_ROWS == 0 ? PART_ROWS : 1, OWN_ROWS = PART_ROWS / ORDERS;

// A score may pass the reference by this much, so that the sums seldom need shrinking.
const float HEADROOM = 8;
// What stands for the weight of a masked key. Zero would not keep a masked NaN out.
const float MASKED = -1;

shared vec4 exchange[EXCHANGE_QUADS];
shared Tile parked;

uint id, lane, keyTeam, rowTeam;
uint nextKey, nextValue; // the places of the lane's first packs in the coming step
Pack queries[PART_ROWS][LANE_PACKS], values[PART_ROWS][LANE_PACKS];
// A component for each row that the lane weighs.
vec4 reference, weight, exponents;

#define EACH_ROW EACH(r, PART_ROWS)
#define EACH_OWN_ROW EACH(r, OWN_ROWS)
#define EACH_KEY EACH(i, TEAM_KEYS)
#define EACH_PACK EACH(j, LANE_PACKS)

uint laneRow(uint r) { return tile.firstRow + rowTeam * PART_ROWS + (r ^ lane % ORDERS); }

// A lane with no pack of its own loads the last one, and drops what it makes of it.
bool hasPack(uint j) { return PACKS % LANES == 0 || j * LANES + lane < PACKS; }
uint lanePack(uint j) { return hasPack(j) ? j * LANES + lane : PACKS - 1; }

#define LOAD_LINE(line, name, type, start) EACH_PACK line[j] = name##Load((start) + PLACE(type, 0, lanePack(j) - lanePack(0)), lanePack(j))

#ifdef SUBGROUPS
// Shuffles need each team inside one subgroup, which only full subgroups assure.
bool canShuffle() { return IS_PINNED || gl_NumSubgroups * gl_SubgroupSize == INVOCATIONS && gl_SubgroupSize >= LANES; }

// Some chips take several instructions for a shuffle, and one for a swap.
float shuffled(float x, uint apart) {
	if (apart == 1) return subgroupQuadSwapHorizontal(x);
	if (apart == 2) return subgroupQuadSwapVertical(x);
	return apart == 3 ? subgroupQuadSwapDiagonal(x) : subgroupShuffleXor(x, apart);
}

// On chips with narrow subgroups each field of the tile would hold a whole register through the main loop.
bool parksTile() { return gl_SubgroupSize < 32; }
#else
bool parksTile() { return false; }
#endif

float ofLane(float x, uint apart) {
#ifdef SUBGROUPS
	if (canShuffle()) return shuffled(x, apart);
#endif
	exchange[id].x = x;
	barrier();
	x = exchange[id ^ apart].x;
	barrier();
	return x;
}

// Turns something of the lane's own rows into the same of all its rows.
vec4 ofAllRows(vec4 own) {
	EACH(r, ORDERS - 1) own[r + 1] = ofLane(own.x, r + 1);
	return own;
}

float addDot(float sum, vec4 a, vec4 b) { return sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }

vec4 ownScores(Loaded key[LANE_PACKS]) {
	vec4 scores = vec4(0);
	EACH_PACK if (hasPack(j)) {
		Pack line = widened(K_TYPE, key[j]);
		EACH_ROW scores[r] = addDot(addDot(scores[r], queries[r][j][0], line[0]), queries[r][j][1], line[1]);
	}
	if (ORDERS == 4) scores.xy += vec2(ofLane(scores.z, 2), ofLane(scores.w, 2));
	if (ORDERS >= 2) scores.x += ofLane(scores.y, 1);
	EACH(round, findMSB(LANES / ORDERS)) EACH_OWN_ROW scores[r] += ofLane(scores[r], ORDERS << round);
	return scores;
}

// Gives the factors for the sums of the lane's own rows.
vec4 raiseReference(vec4 highest) {
	vec4 shrink = vec4(1);
	EACH_OWN_ROW {
		float raised = max(reference[r], highest[r]);
		shrink[r] = exp2(reference[r] - raised);
		reference[r] = raised;
		weight[r] *= shrink[r];
	}
	return shrink;
}

void shrinkValues(vec4 shrink) { EACH_ROW EACH_PACK values[r][j] *= shrink[r]; }

void makeRoomFor(vec4 highest) {
	bool overflows = false;
	EACH_OWN_ROW overflows = overflows || highest[r] - reference[r] > HEADROOM;
#ifdef SUBGROUPS
	// SwiftShader stops even at a barrier that no lane reaches, so a branch that only some subgroups take must have none.
	if (canShuffle()) {
		if (!subgroupAny(overflows)) return;
		vec4 shrink = raiseReference(highest);
		EACH(r, ORDERS - 1) shrink[r + 1] = shuffled(shrink.x, r + 1);
		shrinkValues(shrink);
		return;
	}
#endif
	if (ORDERS > 1 || overflows) shrinkValues(ofAllRows(raiseReference(highest)));
}

vec4 weigh(vec4 exponent) {
	vec4 shares = vec4(0);
	EACH_OWN_ROW {
		shares[r] = exp2(exponent[r]);
		exponents[r] += exponent[r];
		weight[r] += shares[r];
	}
	return shares;
}

// Takes a step of keys that all rows see.
void attend() {
	Loaded key[LANE_PACKS], value[TEAM_KEYS][LANE_PACKS];
	vec4 scores[TEAM_KEYS], highest;
	EACH_KEY {
		LOAD_LINE(key, k, K_TYPE, nextKey + i * KEY_TEAMS * keyStride());
		scores[i] = ownScores(key);
		highest = i == 0 ? scores[i] : max(highest, scores[i]);
	}
	EACH_KEY LOAD_LINE(value[i], v, V_TYPE, nextValue + i * KEY_TEAMS * valueStride()); // early, to arrive during the softmax
	nextKey += STEP_KEYS * keyStride();
	nextValue += STEP_KEYS * valueStride();
	makeRoomFor(highest);
	EACH_KEY scores[i] = ofAllRows(weigh(scores[i] - reference));
	// With the keys innermost, a compiler that keeps a loop's old sums apart from the new needs few registers for those between.
	EACH_PACK EACH(h, 2) {
		vec4 quads[TEAM_KEYS];
		EACH_KEY quads[i] = widened(V_TYPE, value[i][j])[h];
		EACH_ROW EACH_KEY values[r][j][h] += quads[i] * scores[i][r];
	}
}

// Takes one key, if it lies before the row's end. One past them all loads the last again, so that no load waits for a branch.
void attendAtEdge(uint at, uvec4 ends) {
	Loaded key[LANE_PACKS], value[LANE_PACKS];
	LOAD_LINE(key, k, K_TYPE, keyPlace(min(at, tile.end - 1), lanePack(0)));
	LOAD_LINE(value, v, V_TYPE, valuePlace(min(at, tile.end - 1), lanePack(0)));
	bvec4 isSeen = lessThan(uvec4(at), ends);
	vec4 scores = mix(vec4(LOWEST), ownScores(key), isSeen);
	makeRoomFor(scores);
	vec4 shares = ofAllRows(mix(vec4(MASKED), weigh(mix(vec4(UNSEEN), scores - reference, isSeen)), isSeen));
	EACH_ROW if (shares[r] != MASKED) EACH_PACK values[r][j] += widened(V_TYPE, value[j]) * shares[r];
}

// The invocation that is to another team of keys what this one is to its own.
uint peer(uint team) { return (rowTeam * KEY_TEAMS + team) * LANES + lane; }

// Brings the teams that share rows to one reference, and gives each the weight of all.
void agreeOnReference() {
	exchange[id] = reference;
	barrier();
	vec4 highest = reference;
	for (uint team = 0; team < KEY_TEAMS; team++) highest = max(highest, exchange[peer(team)]);
	barrier();
	shrinkValues(ofAllRows(raiseReference(highest)));
	exchange[id] = weight;
	barrier();
	weight = vec4(0);
	for (uint team = 0; team < KEY_TEAMS; team++) weight += exchange[peer(team)];
	barrier();
}

// The sums leave through shared memory, which adds up the teams' and keeps the code of the stores short.
void emitRows() {
	reference = ofAllRows(reference);
	weight = ofAllRows(weight);
	[[dont_unroll]] for (uint r = 0; r < PART_ROWS; r++) {
		EACH_PACK EACH(h, 2) exchange[(2 * j + h) * INVOCATIONS + id] = values[0][j][h];
		barrier();
		[[dont_unroll]] for (uint part = keyTeam; part < 2 * LANE_PACKS; part += KEY_TEAMS) {
			vec4 sum = vec4(0);
			for (uint team = 0; team < KEY_TEAMS; team++) sum += exchange[part * INVOCATIONS + peer(team)];
			emit(laneRow(r), 2 * (part / 2 * LANES + lane) + part % 2, Sums(sum, reference.x, weight.x));
		}
		barrier();
		// The rows move up, because an index would put them in memory.
		EACH(above, PART_ROWS - 1) EACH_PACK values[above][j] = values[above + 1][j];
		reference = reference.yzwx;
		weight = weight.yzwx;
	}
}

void main() {
	if (!findTile()) return;
	if (parksTile() && gl_LocalInvocationID.x == 0) parked = tile;
	id = gl_LocalInvocationID.x;
#ifdef SUBGROUPS
	if (canShuffle()) id = gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;
#endif
	lane = id % LANES;
	keyTeam = id / LANES % KEY_TEAMS;
	rowTeam = ROW_TEAMS == 1 ? 0 : id / LANES / KEY_TEAMS;
	nextKey = keyPlace(tile.begin + keyTeam, lanePack(0));
	nextValue = valuePlace(tile.begin + keyTeam, lanePack(0));

	reference = vec4(LOWEST);
	weight = exponents = vec4(0);
	EACH_ROW EACH_PACK {
		queries[r][j] = widened(Q_TYPE, qLoad(queryPlace(laneRow(r), lanePack(j)), lanePack(j))) * p.scale;
		values[r][j] = Pack(0);
	}
	for (uint first = tile.begin; first < tile.edge; first += STEP_KEYS) attend();
	if (parksTile()) {
		barrier();
		tile = parked;
	}
	uvec4 ends = uvec4(0);
	EACH_OWN_ROW ends[r] = min(keysSeen(laneRow(r)), tile.end);
	for (uint first = tile.edge; first < tile.end; first += KEY_TEAMS) attendAtEdge(first + keyTeam, ends);

	weight = keepingNaN(weight, exponents);
	if (KEY_TEAMS > 1) agreeOnReference();
	emitRows();
}

#version 450
// Sorts lines that fit shared memory, several to a workgroup. Each is padded to 2^p.pieces keys.
//
// It merges runs of 1, 2, 4... keys. An invocation keeps its own keys throughout, and learns
// the next place of each by bisecting the neighbouring run. So nothing but keys moves.
#include "sort.glsl"

// Whether the entries come in any order, so that their indices must settle ties.
layout(constant_id = 7) const bool BY_INDEX = false;

const uint KEY_WORDS = ELEMENT_WORDS + (BY_INDEX ? 1 : 0);

shared uint words[TILE * KEY_WORDS];

// A bisection looks at multiples of a power of two, which would all lie in one bank.
uint slotOf(uint place) { return place ^ place >> 5 & 31; }

void put(uint place, uvec3 key) {
	words[slotOf(place)] = key.z;
	if (IS_WIDE) words[TILE + slotOf(place)] = key.y;
	if (BY_INDEX) words[TILE * ELEMENT_WORDS + slotOf(place)] = key.x;
}

// Whether the key at a place goes before another.
bool precedes(uint place, uvec3 key, bool winsTies) {
	bool wins = winsTies;
	if (BY_INDEX) {
		uint index = words[TILE * ELEMENT_WORDS + slotOf(place)];
		wins = index == key.x ? wins : index < key.x;
	}
	if (IS_WIDE) {
		uint low = words[TILE + slotOf(place)];
		wins = low == key.y ? wins : low < key.y;
	}
	uint top = words[slotOf(place)];
	return top == key.z ? wins : top < key.z;
}

#define EACH_ITEM [[unroll]] for (uint k = 0; k < ITEMS; k++)
#define OWN (k * gl_WorkGroupSize.x + gl_LocalInvocationID.x)

void main() {
	uint span = 1u << p.pieces, firstLine = scoriaGroup() * (TILE >> p.pieces);
	if (firstLine >= p.lines) return;
	uvec3 keys[ITEMS];
	uint places[ITEMS];
	EACH_ITEM {
		uint i = OWN & span - 1, number = min(firstLine + (OWN >> p.pieces), p.lines - 1);
		uvec3 key = keyOf(loadEntry(lineAt(number, p.inners, p.lines), min(i, p.size - 1)));
		keys[k] = i < p.size ? key : uvec3(~0u);
		places[k] = OWN;
	}
	for (uint run = 1; run < span; run *= 2) {
		EACH_ITEM put(places[k], keys[k]);
		barrier();
		// A key stays in the run that it started in, so its first place tells which that is.
		uint found[ITEMS];
		EACH_ITEM found[k] = (OWN ^ run) & ~(run - 1);
		for (uint reach = run; reach > 0; reach /= 2) {
			uint step = max(reach / 2, 1);
			EACH_ITEM found[k] += precedes(found[k] + step - 1, keys[k], (OWN & run) != 0) ? step : 0;
		}
		EACH_ITEM places[k] += found[k] - (OWN & ~(run - 1) | run);
		barrier();
	}
	EACH_ITEM words[slotOf(places[k])] = OWN & span - 1;
	barrier();
	EACH_ITEM {
		uint i = OWN & span - 1, number = firstLine + (OWN >> p.pieces);
		if (i < p.kept && number < p.lines) {
			uvec2 line = lineAt(number, p.inners, p.lines);
			storeEntry(line, i, loadEntry(line, words[slotOf(OWN)]));
		}
	}
}

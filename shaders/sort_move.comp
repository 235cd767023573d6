#version 450
// Moves the entries of each tile to their places by one digit, keeping the order of equals. The table has the running sums of
// the counts. The tile is first sorted in shared memory, so that neighbouring invocations write neighbouring entries.
// variant unrolled:
// variant rolled: -DROLLED
#include "sort_digits.glsl"
#include "sum_before.glsl"

layout(binding = 3) readonly buffer Table { uint table[]; };

const uint SQUADS = gl_WorkGroupSize.x / SQUAD, OWN_DIGITS = DIGITS / gl_WorkGroupSize.x;
const uint ENTRY_WORDS = TARGET_WORDS > ELEMENT_WORDS || STORES_INDICES ? ELEMENT_WORDS + 1 : ELEMENT_WORDS;

// First a tally for each squad and digit, then one word of each entry.
shared uint words[SQUADS * DIGITS > TILE ? SQUADS * DIGITS : TILE];
// From a place in the sorted tile to that in the line.
shared uint distances[DIGITS];

// A GPU needs its entries in registers. A software driver would take seconds to compile so many barriers.
#ifdef ROLLED
#define EACH_ITEM [[dont_unroll]] for (uint k = 0; k < ITEMS; k++)
#else
#define EACH_ITEM [[unroll]] for (uint k = 0; k < ITEMS; k++)
#endif

// A squad takes a stretch of the tile, an entry for each member in a turn. The upper half of a tally counts the earlier turns'
// entries, and the lower has a bit for each member with the digit now. Additions commute, so a turn may end while the next begins.
uint rankInSquad(uint tally) {
	uint bit = 1u << gl_LocalInvocationID.x % SQUAD;
	atomicAdd(words[tally], bit);
	barrier();
	uint seen = words[tally], members = seen & 0xffff, earlier = seen & bit - 1;
	barrier();
	if (earlier == 0) atomicAdd(words[tally], (bitCount(members) << 16) - members);
	return (seen >> 16) + bitCount(earlier);
}

// Turns each tally into the place in the sorted tile of the first entry that it counted.
void placeTallies() {
	uint firstDigit = gl_LocalInvocationID.x * OWN_DIGITS, count = 0;
	for (uint d = 0; d < OWN_DIGITS; d++) {
		for (uint squad = 0; squad < SQUADS; squad++) count += words[squad * DIGITS + firstDigit + d] >> 16;
	}
	uint place = sumBefore(count).x;
	for (uint d = 0; d < OWN_DIGITS; d++) {
		uint digit = firstDigit + d;
		distances[digit] = (digit + tile == 0 ? 0 : table[inTable(digit) - 1]) - place;
		for (uint squad = 0; squad < SQUADS; squad++) {
			uint counted = words[squad * DIGITS + digit] >> 16;
			words[squad * DIGITS + digit] = place;
			place += counted;
		}
	}
}

void main() {
	if (!findTile()) return;
	uint id = gl_LocalInvocationID.x, squad = id / SQUAD, size = min(p.size - tile * TILE, TILE);
	uint first = squad * SQUAD * ITEMS + id % SQUAD;
	uvec3 entries[ITEMS];
	EACH_ITEM entries[k] = loadEntry(line, tile * TILE + min(first + k * SQUAD, size - 1));
	for (uint i = id; i < SQUADS * DIGITS; i += gl_WorkGroupSize.x) words[i] = 0;
	barrier();

	// What lies past the line's end gets the last digit, and so stays at the end of the tile.
	uint places[ITEMS];
	EACH_ITEM {
		uint tally = squad * DIGITS + (first + k * SQUAD < size ? digitOf(entries[k]) : DIGITS - 1);
		places[k] = tally << 16 | rankInSquad(tally);
	}
	barrier();
	placeTallies();
	barrier();
	EACH_ITEM places[k] = words[places[k] >> 16] + (places[k] & 0xffff);

#define EXCHANGE(word) { \
		barrier(); \
		EACH_ITEM words[places[k]] = entries[k].word; \
		barrier(); \
		EACH_ITEM entries[k].word = words[k * gl_WorkGroupSize.x + id]; \
	}
	EXCHANGE(x)
	if (ENTRY_WORDS > 1) EXCHANGE(y)
	if (ENTRY_WORDS > 2) EXCHANGE(z)

	EACH_ITEM {
		uint place = k * gl_WorkGroupSize.x + id, i = place + distances[digitOf(entries[k])];
		if (place < size && i < p.kept) storeEntry(line, i, entries[k]);
	}
}

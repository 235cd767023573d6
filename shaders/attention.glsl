// What the attention kernels share. A workgroup takes a tile of rows against a stretch of the keys of one
// KV head. The rows are that head's queries times its query heads, so that these share one read of the keys.
#extension GL_EXT_control_flow_attributes : require
layout(local_size_x_id = 0) in;
#include "scoria_index.glsl"
#include "elements.glsl"
#include "attention_sums.glsl"

layout(constant_id = 2) const uint Q_TYPE = F32;
layout(constant_id = 3) const uint K_TYPE = F32;
layout(constant_id = 4) const uint V_TYPE = F32;
layout(constant_id = 5) const bool ALIGNED = true; // every line of q, k and v is whole, aligned packs
layout(constant_id = 6) const uint TILE_ROWS = 16;
layout(constant_id = 7) const uint STEP_KEYS = 16;

layout(push_constant) uniform Params {
	uvec4 q, k, v, result;          // in elements: the offset, and the strides of batch, head and line
	uint lengths, positions, rows;  // places: see OPTION
	float scale;                    // gives scores in powers of two
	uint kvHeads, group, units, rowCount; // a unit is one KV head of one batch entry
	uint firstKey, keys;            // the stretch of the whole that is bound
	uint firstSequence, sequences, lastSequence;
	int diagonal;                   // how many of the bound keys the first query sees at position 0
	uint splits;
	uint isPartial;
} p;

INPUT(q, 0, Q_TYPE)
INPUT(k, 1, K_TYPE)
INPUT(v, 2, V_TYPE)
OUTPUT(result, 3, F32)
#ifdef FOUR_BINDINGS
#define OPTION_WORDS(name) qWords // the options were copied in front of q
#else
#define OPTION_WORDS(name) name
layout(binding = 4) readonly buffer Lengths { uint lengths[]; };
layout(binding = 5) readonly buffer Positions { uint positions[]; };
layout(binding = 6) readonly buffer Rows { uint rows[]; };
#endif

const uint ABSENT = 0xffffffffu, MOST_KEYS = 1u << 29;

// An option's place holds its offset in the low half and its stride in the high half.
#define OPTION(name, otherwise) (p.name == ABSENT ? otherwise : OPTION_WORDS(name)[(p.name & 0xffffu) + (p.name >> 16) * tile.batch])

#define EACH(i, count) [[unroll]] for (uint i = 0; i < (count); i++)

// A pack is eight elements of a line, with zeros past its end.
#define Pack mat2x4
const uint PACKS = (DIM + 7) / 8;

// Places count what one load takes: sixteen bytes if the lines are aligned, and otherwise an element.
#define PER_LOAD(type) (!ALIGNED ? 1 : isNarrow(type) ? 8 : 4)
#define PLACE(type, line, pack) ((line) / PER_LOAD(type) + (pack) * (8 / PER_LOAD(type)))

// A pack as it was loaded. Aligned ones of a narrow type take only `low`, and are widened when they are needed.
struct Loaded { uvec4 low, high; };

Pack widened(uint type, Loaded x) {
	if (ALIGNED && isNarrow(type)) return Pack(narrowQuad(type, x.low.xy), narrowQuad(type, x.low.zw));
	return Pack(uintBitsToFloat(x.low), uintBitsToFloat(x.high));
}

#define PACK_LOADS(name, type) \
	Loaded name##Load(uint place, uint pack) { \
		if (ALIGNED) return Loaded(name##Packs[place], isNarrow(type) ? uvec4(0) : name##Packs[place + 1]); \
		uvec4 low = uvec4(0, 1, 2, 3), high = low + 4, last = uvec4(DIM - 1 - 8 * pack); \
		return Loaded(mix(uvec4(0), floatBitsToUint(name##Each(place + min(low, last))), lessThanEqual(low, last)), \
			mix(uvec4(0), floatBitsToUint(name##Each(place + min(high, last))), lessThanEqual(high, last))); \
	}
PACK_LOADS(q, Q_TYPE)
PACK_LOADS(k, K_TYPE)
PACK_LOADS(v, V_TYPE)

struct Tile {
	uint batch, kvHead, split, firstRow;
	uint k, v;       // where the head's keys and values start
	uint begin, end; // the keys of this workgroup
	uint edge;       // where the steps start that some row does not see whole
	int keys, diagonal; // as in Params, with the options applied
} tile;

// How many of the bound keys a row sees.
uint keysSeen(uint row) { return uint(clamp(tile.diagonal + int(min(row, p.rowCount - 1) / p.group), 0, tile.keys)); }

bool findTile() {
	uint index = scoriaGroup(), tiles = (p.rowCount + TILE_ROWS - 1) / TILE_ROWS;
	uint unit = index / p.splits % p.units, order = index / p.splits / p.units;
	if (order >= tiles) return false;
	tile.batch = unit / p.kvHeads;
	tile.kvHead = unit % p.kvHeads;
	tile.split = index % p.splits;
	tile.firstRow = (tiles - 1 - order) * TILE_ROWS; // the last rows see the most keys, so they start first

	uint sequence = min(OPTION(rows, p.firstSequence + tile.batch), p.lastSequence) - p.firstSequence;
	int real = int(min(OPTION(lengths, MOST_KEYS), MOST_KEYS)) - int(p.firstKey);
	tile.keys = sequence < p.sequences ? clamp(real, 0, int(p.keys)) : 0;
	tile.diagonal = p.diagonal + int(min(OPTION(positions, 0), MOST_KEYS));
	tile.k = p.k.x + sequence * p.k.y + tile.kvHead * p.k.z;
	tile.v = p.v.x + sequence * p.v.y + tile.kvHead * p.v.z;

	uint seen = keysSeen(tile.firstRow + TILE_ROWS - 1);
	uint share = ((seen + STEP_KEYS - 1) / STEP_KEYS + p.splits - 1) / p.splits * STEP_KEYS;
	tile.begin = min(tile.split * share, seen);
	tile.end = min(tile.begin + share, seen);
	tile.edge = clamp(keysSeen(tile.firstRow), tile.begin, tile.end);
	tile.edge -= (tile.edge - tile.begin) % STEP_KEYS;
	return true;
}

uint rowAt(uvec4 operand, uint row) {
	return operand.x + tile.batch * operand.y + (tile.kvHead * p.group + row % p.group) * operand.z + row / p.group * operand.w;
}

uint queryPlace(uint row, uint pack) { return PLACE(Q_TYPE, rowAt(p.q, min(row, p.rowCount - 1)), pack); }

uint keyStride() { return p.k.w / PER_LOAD(K_TYPE); }
uint valueStride() { return p.v.w / PER_LOAD(V_TYPE); }
uint keyPlace(uint key, uint pack) { return PLACE(K_TYPE, tile.k, pack) + key * keyStride(); }
uint valuePlace(uint key, uint pack) { return PLACE(V_TYPE, tile.v, pack) + key * valueStride(); }

// Writes four elements of a row: finished, or as sums for the merge.
void emit(uint row, uint quad, Sums sums) {
	if (row >= p.rowCount || quad >= QUADS) return;
	uint at = rowAt(p.result, row);
	if (p.isPartial != 0) {
		STORE_SUMS(result, at + tile.split * SLOT, quad, sums)
	} else {
		STORE_FINISHED(result, at, quad, sums)
	}
}

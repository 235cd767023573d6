#version 450
// Rotary embedding of streams, each from a source [sequences, tokens, heads, dim] to a result or a cache.
// The fused variant has q, k and v. The other has one of them, or a part of one, and needs only four bindings.
// variant single:
// variant fused: -DFUSED
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
layout(local_size_x_id = 0) in;
#include "scoria_index.glsl"
#include "divisor.glsl"
#include "elements.glsl"
#include "turns.glsl"

layout(constant_id = 1) const uint DIM = 2;
layout(constant_id = 2) const uint PAIRS = 1;
layout(constant_id = 3) const bool ADJACENT = false;
// An item is four pairs of elements if all is aligned, and else one.
layout(constant_id = 4) const bool WIDE = false;
// Whether a sequence has one position, from which its tokens count.
layout(constant_id = 5) const bool COUNTS = false;
layout(constant_id = 6) const bool HAS_LENGTHS = false;
layout(constant_id = 7) const bool HAS_ROWS = false;
layout(constant_id = 8) const uint FIRST_CACHED = 1; // stream
layout(constant_id = 9) const uint X_HEADS = 1;
layout(constant_id = 10) const uint X_TYPE = F32;
layout(constant_id = 11) const uint Y_TYPE = F32;

// An offset, and the strides of sequences, tokens and heads.
struct Stream { uvec4 from, to; };
// Where a part starts in the whole, and the strides of its positions, lengths and rows.
struct Part { uint firstToken, firstPosition, rowShift, sequenceStride, tokenStride; };

layout(push_constant) uniform Params {
#ifdef FUSED
	Stream streams[3];
#else
	Stream streams[1];
#endif
	Divisor tokens;
	uint count, cacheRows, capacity;
	uint offsets; // a byte each for the table, positions, lengths and rows
#ifndef FUSED
	Part part;
#endif
} p;

INPUT(x, 0, X_TYPE)
OUTPUT(y, 1, Y_TYPE)
INPUT(table, 2, U32)
INPUT(positions, 3, U32)

#ifdef FUSED
layout(constant_id = 12) const uint K_HEADS = 1;
layout(constant_id = 13) const uint K_TYPE = F32;
layout(constant_id = 14) const uint KEYS_TYPE = F32;
layout(constant_id = 15) const uint V_HEADS = 1;
layout(constant_id = 16) const uint V_TYPE = F32;
layout(constant_id = 17) const uint VALUES_TYPE = F32;
INPUT(lengths, 4, U32)
INPUT(rows, 5, U32)
INPUT(k, 6, K_TYPE)
OUTPUT(keys, 7, KEYS_TYPE)
INPUT(v, 8, V_TYPE)
OUTPUT(values, 9, VALUES_TYPE)
const Part PART = Part(0, 0, 0, 1, 0);
#else
const uint K_HEADS = 0, V_HEADS = 0;
#define lengthsRaw positionsRaw
#define rowsRaw positionsRaw
#define PART p.part
#endif

const uint WIDTH = WIDE ? 4 : 1, ITEMS_IN_HEAD = (DIM + 2 * WIDTH - 1) / (2 * WIDTH), HEADS = X_HEADS + K_HEADS + V_HEADS;

uint offsetOf(uint which) { return p.offsets >> 8 * which & 0xffu; }

// The elements of a head that an item holds. Of an odd head, the last item has one element twice.
uvec2 columnsOf(uint pair) {
	if (!ADJACENT && pair < PAIRS) return uvec2(pair, PAIRS + pair);
	return uvec2(2 * pair, min(2 * pair + WIDTH, DIM - 1));
}

void rotate(inout vec4 first, inout vec4 second, uint pair, uint position) {
	uint at = offsetOf(0) + 2 * pair;
	uvec4 near = WIDE ? tableRawQuad(at) : uvec2(tableRaw(at), tableRaw(at + 1)).xyxy, far = WIDE ? tableRawQuad(at + 4) : near;
	vec4 sine, cosine;
	sineAndCosine(multiplePhase(uvec4(position), uvec4(near.xz, far.xz), uvec4(near.yw, far.yw)), sine, cosine);
	bool interleaved = ADJACENT && WIDE;
	vec4 a = interleaved ? vec4(first.xz, second.xz) : first, b = interleaved ? vec4(first.yw, second.yw) : second;
	vec4 c = a * cosine - b * sine, d = a * sine + b * cosine;
	first = interleaved ? vec4(c.x, d.x, c.y, d.y) : c;
	second = interleaved ? vec4(c.z, d.z, c.w, d.w) : d;
}

uint locate(uvec4 strides, uint sequence, uint token, uint head) { return strides.x + sequence * strides.y + token * strides.z + head * strides.w; }

#define LOAD(name, index) \
	if (stream == index) { \
		uvec2 at = locate(p.streams[index].from, sequence, token, head) + columns; \
		first = WIDE ? name##Quad(at.x) : vec4(name##At(at.x)); \
		second = WIDE ? name##Quad(at.y) : vec4(name##At(at.y)); \
	}

#define STORE(name, index) \
	if (stream == index) { \
		uvec2 at = locate(p.streams[index].to, row, slot, head) + columns; \
		if (WIDE) name##SetQuad(at.x, first), name##SetQuad(at.y, second); \
		else name##Set(at.x, first.x), name##Set(at.y, second.x); \
	}

void main() {
	uint item;
	if (!scoriaItem(p.count, item)) return;
	uint pair = item % ITEMS_IN_HEAD * WIDTH, head = item / ITEMS_IN_HEAD % HEADS, sequence = item / ITEMS_IN_HEAD / HEADS;
	uint token = divide(sequence, p.tokens), stream = 0;
#ifdef FUSED
	stream = uint(head >= X_HEADS) + uint(head >= X_HEADS + K_HEADS);
	head -= stream == 0 ? 0 : X_HEADS + (stream - 1) * K_HEADS;
#endif

	// The loads come first, so that they need not wait for the position.
	uvec2 columns = columnsOf(pair);
	vec4 first = vec4(0), second = vec4(0);
	LOAD(x, 0)
#ifdef FUSED
	LOAD(k, 1)
	LOAD(v, 2)
#endif

	uint entry = sequence * PART.sequenceStride + token * PART.tokenStride, counted = COUNTS ? PART.firstToken + token : 0;
	uint position = positionsRaw(offsetOf(1) + entry) + counted, row = sequence, slot = token;
	if (stream >= FIRST_CACHED) {
		row = (HAS_ROWS ? rowsRaw(offsetOf(3) + entry) : sequence) + PART.rowShift;
		slot = position - PART.firstPosition;
		bool wrapped = position < counted;
		if (wrapped || row >= p.cacheRows || slot >= p.capacity || HAS_LENGTHS && counted >= lengthsRaw(offsetOf(2) + entry)) return;
	}
	if (pair < PAIRS && stream < 2) rotate(first, second, pair, position);

	STORE(y, 0)
#ifdef FUSED
	STORE(keys, 1)
	STORE(values, 2)
#endif
}

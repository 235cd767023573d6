// Adds rows to those of a table that indices pick. A dispatch sees only some of the table's rows.
#version 450
layout(local_size_x_id = 0) in;
#include "scoria_index.glsl"
#include "elements.glsl"

layout(constant_id = 1) const uint TYPE = F32;
// An item is one column of so many updates. Neighbours with one index take one atomic addition.
layout(constant_id = 2) const uint RUN = 1;

layout(push_constant) uniform Params {
	uint count, columns;
	uint firstRow, rows;
	uint tableOffset, tableStride, tableStep;
	uint indexOffset, indexStride;
	uint updateOffset, updateStride, updateStep;
};

layout(binding = 0) buffer Table { uint table[]; };
INPUT(indices, 1, U32)
INPUT(updates, 2, TYPE)

uint add(uint a, uint b) { return TYPE == F32 ? floatBitsToUint(uintBitsToFloat(a) + uintBitsToFloat(b)) : a + b; }

void addToTable(uint at, uint value) {
	if (TYPE != F32) {
		atomicAdd(table[at], value);
		return;
	}
	// Take the sum out, put it back larger, and start again with whatever others left there meanwhile.
	// With compare-and-swap, each success would fail all others that wait, which takes quadratic time.
	do {
		value = atomicExchange(table[at], add(value, atomicExchange(table[at], 0)));
	} while (value != 0);
}

void main() {
	uint item;
	if (!scoriaItem((count + RUN - 1) / RUN * columns, item)) return;
	uint i = item / columns * RUN, end = min(i + RUN, count), column = item % columns;
	uint row = indicesRaw(indexOffset + i * indexStride) - firstRow, sum = 0;
	for (; i < end; i++) {
		uint next = i + 1 < end ? indicesRaw(indexOffset + (i + 1) * indexStride) - firstRow : rows;
		if (row < rows) {
			sum = add(sum, updatesRaw(updateOffset + i * updateStride + column * updateStep));
			if (next != row) {
				addToTable(tableOffset + row * tableStride + column * tableStep, sum);
				sum = 0;
			}
		}
		row = next;
	}
}

// Copies or decodes the rows of a table that indices pick. A dispatch sees only some of the table's rows.
#version 450
layout(local_size_x_id = 0) in;
#include "scoria_index.glsl"
#include "weights.glsl"

layout(constant_id = 1) const uint TABLE_TYPE = F32;
layout(constant_id = 2) const uint RESULT_TYPE = F32;
// An item is eight elements of aligned rows, and otherwise one element.
layout(constant_id = 3) const bool WIDE = false;
// Without indices, each row picks the same row of the table.
layout(constant_id = 4) const bool INDEXED = true;

layout(push_constant) uniform Params {
	uint count, columns;
	uint firstRow, rows, allRows; // those seen here, among all of the table's
	uint tableOffset, tableStride, tableStep; // in packs if WIDE
	uint indexOffset, indexStride;
	uint resultOffset, resultStride;
};

INPUT(table, 0, TABLE_TYPE)
WEIGHTS(table, TABLE_TYPE)
INPUT(indices, 1, U32)
OUTPUT(result, 2, RESULT_TYPE)

void copyEight(bool found, uint row, uint column, uint to) {
	uvec4 low = uvec4(0), high = uvec4(0);
	if (found && TABLE_TYPE == RESULT_TYPE) {
		uint from = row * (isNarrow(TABLE_TYPE) ? 8 : 4) + column;
		low = tableRawQuad(from), high = tableRawQuad(from + 4);
	} else if (found) {
		mat2x4 values = tableEight(row, columns, column);
		low = toRaw(RESULT_TYPE, values[0]), high = toRaw(RESULT_TYPE, values[1]);
	}
	resultSetRawQuad(to, low);
	resultSetRawQuad(to + 4, high);
}

void main() {
	uint width = WIDE ? 8 : 1, across = columns / width, item;
	if (!scoriaItem(count * across, item)) return;
	uint i = item / across, column = item % across * width;
	uint index = INDEXED ? indicesRaw(indexOffset + i * indexStride) : i;
	bool found = index - firstRow < rows;
	// The dispatch that has the first row also writes the zeros for indices out of range.
	if (!found && (firstRow != 0 || index < allRows)) return;

	uint row = tableOffset + (index - firstRow) * tableStride, to = resultOffset + i * resultStride + column;
	if (WIDE) {
		copyEight(found, row, column, to);
	} else {
		uint raw = found ? tableRaw(row + column * tableStep) : 0;
		resultSetRaw(to, TABLE_TYPE == RESULT_TYPE ? raw : toRaw(RESULT_TYPE, toFloat(TABLE_TYPE, raw)));
	}
}

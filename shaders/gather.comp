// Decodes the rows of a quantised table that indices pick, eight values an item. A dispatch sees only some of the table's rows.
#version 450
layout(local_size_x_id = 0) in;
#include "scoria_index.glsl"
#include "weights.glsl"

layout(constant_id = 1) const uint TABLE_TYPE = Q8_0;
layout(constant_id = 2) const uint RESULT_TYPE = F32;
// Without indices, each row picks the same row of the table.
layout(constant_id = 3) const bool INDEXED = true;

layout(push_constant) uniform Params {
	uint count, columns;
	uint firstRow, rows, allRows; // those seen here, among all of the table's
	uint tableOffset, tableStride; // in packs
	uint indexOffset, indexStride;
	uint resultOffset, resultStride;
};

INPUT(table, 0, TABLE_TYPE)
WEIGHTS(table, TABLE_TYPE)
INPUT(indices, 1, U32)
OUTPUT(result, 2, RESULT_TYPE)

void main() {
	uint across = columns / 8, item;
	if (!scoriaItem(count * across, item)) return;
	uint i = item / across, column = item % across * 8;
	uint index = INDEXED ? indicesRaw(indexOffset + i * indexStride) : i;
	bool found = index - firstRow < rows;
	// The dispatch that has the first row also writes the zeros for indices out of range.
	if (!found && (firstRow != 0 || index < allRows)) return;

	mat2x4 values = mat2x4(0);
	if (found) values = tableEight(tableOffset + (index - firstRow) * tableStride, columns, column);
	uint to = resultOffset + i * resultStride + column;
	resultSetQuad(to, values[0]);
	resultSetQuad(to + 4, values[1]);
}

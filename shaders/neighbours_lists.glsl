// What the kernels that keep sorted lists of the k best rows share. A query has a list for each lane, which is a slice of each tile of scores.

layout(constant_id = 2) const bool SIGNED = false; // negative scores must be in order too

layout(push_constant) uniform Params {
    uint firstRow, rows; // of the tile, within the chunk
    uint stride, laneRows; // multiples of four
    uint k, lanes, queries;
};
layout(binding = 0) readonly buffer Scores { uvec4 scores[]; };
// An entry is a merit and the complement of a row. So larger is better in both, and zeroes are an empty list.
layout(binding = 1) coherent buffer Lists { uvec2 lists[]; };
layout(binding = 2) uniform Position { uvec2 chunkRow; };

// merits are those of four rows of the tile.
uvec4 merits(uint query, uint row) {
    uvec4 bits = scores[(query * stride + row) / 4];
    return SIGNED ? mix(0x7fffffffu - bits, bits, greaterThan(bits, uvec4(0x7fffffffu))) : 0x7fffffffu - bits;
}

uvec2 entryOf(uint merit, uint row) { return uvec2(merit, ~(chunkRow.x + firstRow + row)); }

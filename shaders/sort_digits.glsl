// What the two kernels of a pass of the radix sort share. A workgroup takes one of a line's p.pieces tiles.
// The table of a line has a number for each digit and tile, and the tiles of a digit are neighbours.
#include "sort.glsl"

layout(constant_id = 7) const uint DIGIT_BITS = 8;
const uint DIGITS = 1u << DIGIT_BITS;

uint number, tile;
uvec2 line;

bool findTile() {
	number = scoriaGroup() / p.pieces;
	tile = scoriaGroup() - number * p.pieces;
	line = lineAt(number, p.inners, p.lines);
	return number < p.lines;
}

uint inTable(uint digit) { return (number * DIGITS + digit) * p.pieces + tile; }

uint digitOf(uvec3 entry) {
	uvec3 key = keyOf(entry);
	return (p.keyWord == 2 ? key.z : p.keyWord == 1 ? key.y : key.x) >> p.shift & DIGITS - 1;
}

// The sums of an invocation that keeps its own part of the tile. A quad is four neighbouring rows or columns.
const uint BANK_QUADS = 8;
const uint PARTS_DOWN = TILE_ROWS / PART_ROWS;
const uint PARTS_ACROSS = TILE_COLUMNS / PART_COLUMNS;
const uint QUADS_DOWN = PART_ROWS / 4, QUADS_ACROSS = PART_COLUMNS / 4;

vec4 sums[PART_ROWS][QUADS_ACROSS];

void clearPart() {
	[[unroll]] for (uint i = 0; i < PART_ROWS; i++) {
		[[unroll]] for (uint j = 0; j < QUADS_ACROSS; j++) sums[i][j] = vec4(0);
	}
}

// Returns this invocation's first quad of a and of b. Its others follow at steps of
// PARTS_DOWN and PARTS_ACROSS, so that neighbours read one quad of a and one row of banks of b.
uvec2 firstQuads() {
	uint width = min(BANK_QUADS, PARTS_ACROSS);
	uint group = gl_LocalInvocationIndex / width;
	return uvec2(group % PARTS_DOWN, group / PARTS_DOWN * width + gl_LocalInvocationIndex % width);
}

// The loop keeps the epilogue's code small. The rows move up through it, because registers have no index.
void storePart() {
	const uint ROWS_AT_ONCE = PENDING / QUADS_ACROSS;
	uvec2 first = corner + 4 * firstQuads();
	[[dont_unroll]] for (uint top = 0; top < PART_ROWS; top += ROWS_AT_ONCE) {
		[[unroll]] for (uint i = 0; i < PENDING; i++) {
			uint row = top + i / QUADS_ACROSS, j = i % QUADS_ACROSS;
			pending[i] = Quad(first + uvec2(row / 4 * 4 * PARTS_DOWN + row % 4, j * 4 * PARTS_ACROSS), sums[i / QUADS_ACROSS][j]);
		}
		storePending(split);
		[[unroll]] for (uint i = ROWS_AT_ONCE; i < PART_ROWS; i++) {
			[[unroll]] for (uint j = 0; j < QUADS_ACROSS; j++) sums[i - ROWS_AT_ONCE][j] = sums[i][j];
		}
	}
}

// The tile of a kernel that assigns rows, as in internal/kernel/kmeans. Its sizes are powers of two.

layout(local_size_x_id = 3) in;
layout(constant_id = 4) const uint TILE_ROWS = 128;
layout(constant_id = 5) const uint TILE_CENTROIDS = 128;
layout(constant_id = 6) const uint DEPTH = 32; // columns in a slab
layout(constant_id = 7) const uint MY_ROWS = 1;
layout(constant_id = 8) const uint MY_CENTROIDS = 64;
layout(constant_id = 9) const bool FETCHES_AHEAD = true; // the next slab travels to registers while one is multiplied
// Some compilers start all the loads of straight-line code at once, whatever registers that takes.
layout(constant_id = 10) const uint UNROLLED = 32; // columns

const uint ACROSS = TILE_CENTROIDS / MY_CENTROIDS, DOWN = TILE_ROWS / MY_ROWS, THREADS = ACROSS * DOWN;
const uint SLABS = PADDED_COLUMNS / DEPTH, SLAB_QUADS = DEPTH / 4;

// The workgroup fetches a table with lines of some width in steps. In each, an invocation takes the same place of another line.
uint placeOf(uint width) { return gl_LocalInvocationIndex % width; }
uint lineOf(uint step, uint width) { return step * (THREADS / width) + gl_LocalInvocationIndex / width; }
bool isWithin(uint step, uint width, uint lines) { return width * lines >= THREADS || lineOf(step, width) < lines; }

// The top-k kernels write runs of entries, greatest first, or in the last step the values and their indices.
#include "lines.glsl"
#include "order.glsl"

OUTPUT(indices, 2, U32)

void storeEntry(uint i, uvec2 entry) {
	if (Y_TYPE == NONE) {
		yPairs[INDEX(1, i) / 2] = entry;
	} else {
		ySetRaw(INDEX(1, i), rawOfKey(Y_TYPE, entry.x, false));
		indicesSetRaw(INDEX(2, i), ~entry.y);
	}
}

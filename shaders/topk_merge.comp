#version 450
// Merges each sorted run of x with the run of the same number in binding 3. An invocation finds one entry of the
// result by bisection, so a "piece" is an entry, and a line has p.pieces of them.
//
// The runs of x have p.span entries and p.size in all. The other runs are as long, or are one run, with
// p.count entries in all. Of each merged run, those from p.first on are kept, up to an equal share of the result.
#include "topk.glsl"

INPUT(other, 3, U32)

void main() {
	uint item;
	if (!scoriaItem(p.lines * p.pieces, item)) return;
	findLine(item / p.pieces);
	uint i = item % p.pieces, kept = p.pieces / (p.size / p.span), start = i / kept * p.span, rank = p.first + i % kept;
	uint others = p.size == p.span ? p.count : min(p.count - start, p.span);
#define OWN(n) xPairs[INDEX(0, start + (n)) / 2]
#define OTHER(n) otherPairs[INDEX(3, start + (n)) / 2]

	// How many of the entries before this one are from x.
	uint low = rank - min(rank, others), high = min(rank, p.span);
	while (low < high) {
		uint middle = (low + high) / 2;
		if (isAbove(OWN(middle), OTHER(rank - middle - 1))) low = middle + 1;
		else high = middle;
	}
	uvec2 own = uvec2(0), other = uvec2(0);
	if (low < p.span) own = OWN(low);
	if (rank - low < others) other = OTHER(rank - low);
	storeEntry(i, isAbove(own, other) ? own : other);
}

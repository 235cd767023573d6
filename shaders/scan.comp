#version 450
// Writes the inclusive prefix sums of each piece of a line, on top of the sum of all that comes before the piece.
// variant plain:
// variant subgroup: -DSUBGROUPS
#include "lines.glsl"
#include "team.glsl"

const uint HOW = Y_TYPE == F32 ? ADD_FLOATS : ADD_INTEGERS;

INPUT(pieceSums, 2, U32) // the prefix sums of the pieces' totals
INPUT(carry, 3, U32)     // the total of earlier sections

void main() {
	findPiece();
	uint before = p.resumes != 0 ? carryRaw(starts[3]) : 0, rank = teamRank();
	if (piece > 0) before = add(HOW, before, pieceSumsRaw(INDEX(2, piece - 1)));
	// All teams of a workgroup take as many steps, for the barriers' sake.
	for (uint from = begin; from < begin + min(p.span, p.size); from += 4 * DEPTH * TEAM) {
		uint start = from + 4 * DEPTH * rank, own = 0, total;
		uvec4 sums[DEPTH];
		[[unroll]] for (uint q = 0; q < DEPTH; q++) sums[q] = xFour(start + 4 * q);
		[[unroll]] for (uint q = 0; q < DEPTH; q++) {
			uvec4 terms = mix(uvec4(0), HOW == ADD_FLOATS ? floatBitsToUint(toFloat(X_TYPE, sums[q])) : sums[q], inPiece(start + 4 * q));
			[[unroll]] for (uint lane = 0; lane < 4; lane++) sums[q][lane] = own = add(HOW, own, terms[lane]);
		}
		uvec2 base = uvec2(add(HOW, before, teamScan(HOW, own, total)));
		[[unroll]] for (uint q = 0; q < DEPTH; q++) {
			ySetFour(start + 4 * q, uvec4(combine(HOW, base, sums[q].xy), combine(HOW, base, sums[q].zw)));
		}
		before = add(HOW, before, total);
	}
}

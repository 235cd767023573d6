// What the kernels that work along one axis share. Each line of elements is cut into
// pieces, and a team of invocations takes a piece. A workgroup holds one team or several.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0) in;
#include "elements.glsl"
#include "scoria_index.glsl"

layout(constant_id = 1) const uint TEAM = 1; // a power of two
// Whether the lines of elements are whole, aligned quads.
layout(constant_id = 2) const bool QUADS = false;
// Where a type is NONE, the operand is absent or holds the kernel's own partial results.
layout(constant_id = 3) const uint X_TYPE = F32;
layout(constant_id = 4) const uint Y_TYPE = F32;
layout(constant_id = 5) const uint DEPTH = 1; // quads that an invocation has in registers
const uint NONE = 0;

// All in elements: the step is along a line, and the rest lead from line to line.
struct Operand { uint offset, step, inner, middle, outer; };

layout(push_constant) uniform Params {
	uint lines, inners, middles;
	uint size, span, pieces; // a line has size elements, and a piece has span
	uint first;              // where these lines start in longer ones that come in sections
	uint resumes;            // 1 if earlier sections have left a result, else 0
	uint count;              // each kernel says of what
	float scalar;
	Operand operands[4];     // by binding
} p;

uint member, piece, begin, end;
bool hasPiece;
uvec4 starts; // of the line in each operand

#define EVERY(field) uvec4(p.operands[0].field, p.operands[1].field, p.operands[2].field, p.operands[3].field)

void findLine(uint number) {
	uint rest = p.inners == p.lines ? 0 : number / p.inners;
	starts = EVERY(offset) + (number - rest * p.inners) * EVERY(inner);
	if (p.inners != p.lines) starts += rest % p.middles * EVERY(middle) + rest / p.middles * EVERY(outer);
}

// A team past the last piece repeats the first, for it must reach the barriers, and stores nothing.
void findPiece() {
	uint team = scoriaGroup() * (gl_WorkGroupSize.x / TEAM);
	if (TEAM < gl_WorkGroupSize.x) team += gl_LocalInvocationID.x / TEAM;
	member = gl_LocalInvocationID.x % TEAM;
	hasPiece = team < p.lines * p.pieces;
	team = hasPiece ? team : 0;
	piece = p.pieces == 1 ? 0 : team / p.lines;
	findLine(team - piece * p.lines);
	begin = piece * p.span;
	end = min(begin + p.span, p.size);
}

#define INDEX(slot, i) (starts[slot] + (i) * p.operands[slot].step)

const uvec4 LANES = uvec4(0, 1, 2, 3);

bvec4 inPiece(uint i) { return QUADS ? bvec4(i < end) : lessThan(i + LANES, uvec4(end)); }

// nameFour(i) gives four raw elements from i on. Past the piece it repeats others, so that no load needs a branch.
#define LINE_INPUT(name, slot, type) INPUT(name, slot, type) \
	uvec4 name##Four(uint i) { \
		if (QUADS) return name##RawQuad(starts[slot] + min(i, end - 4)); \
		return name##RawEach(INDEX(slot, min(i + LANES, end - 1))); \
	}

LINE_INPUT(x, 0, X_TYPE)
OUTPUT(y, 1, Y_TYPE)

void ySetFour(uint i, uvec4 raw) {
	if (!hasPiece || i >= end) return;
	if (QUADS) {
		ySetRawQuad(starts[1] + i, raw);
		return;
	}
	[[unroll]] for (uint lane = 0; lane < 4; lane++) {
		if (i + lane < end) ySetRaw(INDEX(1, i + lane), raw[lane]);
	}
}

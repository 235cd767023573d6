// How a pass of a Fourier transform reads and writes its lines. See ops.fftPass.
#include "divisor.glsl"
#include "elements.glsl"

// The numbers in a point: 1 for real, or 2. A source with none is the chirp alone, wrapped round.
layout(constant_id = 8) const uint SOURCE_PARTS = 2;
layout(constant_id = 9) const uint RESULT_PARTS = 2;
layout(constant_id = 10) const uint SOURCE_TYPE = F32;
// Whether two numbers that are read or written together are an aligned pair of f32.
layout(constant_id = 11) const bool SOURCE_IN_PAIRS = true;
layout(constant_id = 12) const bool RESULT_IN_PAIRS = true;
// Whether the real side has 2 × LENGTH numbers, of which each two make a point.
layout(constant_id = 13) const bool HALVED = false;
// Whether the source is half of a real signal's spectrum, so that its points count for their mirror images too.
layout(constant_id = 14) const bool ONE_SIDED = false;
// Whether earlier passes leave a turn to be made, by a point's number times its line's column.
layout(constant_id = 15) const bool TWIDDLED = false;
layout(constant_id = 16) const bool CHIRPS_SOURCE = false;
layout(constant_id = 17) const bool CHIRPS_RESULT = false;

// The components of a uvec2 are for these. Axes go from the innermost out, and the second has the columns.
const uint SOURCE = 0, RESULT = 1;
layout(push_constant) uniform Params {
	uvec2 offsets, strides[4], steps;
	uvec2 points; // in a line: the source is zero after them, and the result ends there
	Divisor lengths[3];
	uint lines;
	uint filterOffset;
	uint firstColumn, columns; // point i of a line is number i × columns + column of the whole transform
	uint middle;               // the number of a point with no mirror image, besides 0
	uint twiddle[2], chirp[3]; // fractions of a turn, the high word first
	float direction;           // -1 in an inverse pass, which is a forward one between two conjugations
	float scale;
} p;

OUTPUT(result, 0, F32)
INPUT(source, 1, SOURCE_TYPE)
layout(binding = 2) readonly buffer Filter { vec2 filterPoints[]; };

struct Line {
	uvec2 start;
	uint column; // among those of this dispatch
};

Line locate(uint number) {
	Line line = Line(p.offsets + divide(number, p.lengths[0]) * p.strides[0], 0);
	line.column = divide(number, p.lengths[1]);
	line.start += line.column * p.strides[1] + divide(number, p.lengths[2]) * p.strides[2];
	line.start += number * p.strides[3];
	return line;
}

uint numberOf(Line line, uint i) { return i * p.columns + p.firstColumn + line.column; }

// The phase of j² times the chirp's angle. All of its 96 bits count when j has 30.
uint chirpPhase(uint j) {
	uint high, low, below, dropped, carry;
	umulExtended(j, p.chirp[1], high, low);
	umulExtended(j, p.chirp[2], below, dropped);
	low = uaddCarry(low, below, carry);
	return multiplePhase(uvec4(j), uvec4(j * p.chirp[0] + high + carry), uvec4(low)).x;
}

// A spectrum of 2 × LENGTH real numbers and that of their pairs give each other's point k, doubled, from points k and LENGTH - k.
vec2 untangle(vec2 point, vec2 opposite, uint k) {
	return point + conjugate(opposite) + times(timesMinusI(point - conjugate(opposite)), root(fractionPhase(k, 2 * LENGTH)));
}

// Past the end it reads the last point again, so that no load waits behind a branch.
vec2 sourcePoint(Line line, uint i) {
	if (SOURCE_PARTS == 0) return vec2(1, 0);
	const bool joins = HALVED && SOURCE_PARTS == 1;
	uint at = line.start[SOURCE] + (joins ? 2 * i : min(i, p.points[SOURCE] - 1)) * p.steps[SOURCE];
	vec2 point = vec2(0);
	if (SOURCE_IN_PAIRS) {
		point = uintBitsToFloat(sourcePairs[at >> 1]);
	} else {
		point.x = sourceAt(at);
		if (joins || SOURCE_PARTS == 2) point.y = sourceAt(at + (joins ? p.steps[SOURCE] : 1));
	}
	point.y *= p.direction;
	return HALVED || i < p.points[SOURCE] ? point : vec2(0);
}

vec2 readPoint(Line line, uint i) {
	vec2 point = sourcePoint(line, i);
	if (HALVED && SOURCE_PARTS == 2) {
		vec2 opposite = sourcePoint(line, LENGTH - i);
		if (i == 0) point.y = opposite.y = 0;
		return untangle(point, opposite, i);
	}
	uint number = numberOf(line, i);
	if (ONE_SIDED) point = number == 0 || number == p.middle ? vec2(point.x, 0) : 2 * point;
	if (SOURCE_PARTS == 0) number = min(number, LENGTH * p.columns - number);
	if (CHIRPS_SOURCE || TWIDDLED) {
		uint phase = TWIDDLED ? multiplePhase(uvec4(i * (p.firstColumn + line.column)), uvec4(p.twiddle[0]), uvec4(p.twiddle[1])).x : chirpPhase(number);
		point = times(point, root(phase));
	}
	return point;
}

vec2 filterPoint(Line line, uint i) { return filterPoints[p.filterOffset + line.column * LENGTH + i]; }

void writePoint(Line line, uint i, vec2 point) {
	const bool parts = HALVED && RESULT_PARTS == 1;
	if (!HALVED && i >= p.points[RESULT]) return;
	if (CHIRPS_RESULT) point = times(point, root(chirpPhase(numberOf(line, i))));
	uvec2 bits = floatBitsToUint(point * vec2(p.scale, p.scale * p.direction));
	uint at = line.start[RESULT] + (parts ? 2 * i : i) * p.steps[RESULT];
	if (RESULT_IN_PAIRS) {
		resultPairs[at >> 1] = bits;
	} else {
		resultWords[at] = bits.x;
		if (parts || RESULT_PARTS == 2) resultWords[at + (parts ? p.steps[RESULT] : 1)] = bits.y;
	}
}

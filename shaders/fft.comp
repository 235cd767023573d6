#version 450
// One pass of a Fourier transform: a team of invocations transforms each line, by Stockham's method. In a stage
// each member does butterflies in its registers, and between stages the points change hands through shared memory.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
layout(local_size_x_id = 0) in;
#include "scoria_index.glsl"

// The lines of a workgroup, and the points of shared memory for each.
layout(constant_id = 1) const uint LINES = 1;
layout(constant_id = 2) const uint PITCH = 1;
// Stages that are left out come last, and have a radix of 1.
layout(constant_id = 3) const uint RADIX_0 = 1;
layout(constant_id = 4) const uint RADIX_1 = 1;
layout(constant_id = 5) const uint RADIX_2 = 1;
layout(constant_id = 6) const uint RADIX_3 = 1;
// Whether the transformed line is multiplied by a filter and transformed back.
layout(constant_id = 7) const bool CONVOLVES = false;
// Whether neighbouring invocations take neighbouring lines, rather than points.
layout(constant_id = 18) const bool SOURCE_ACROSS = false;
layout(constant_id = 19) const bool RESULT_ACROSS = false;

const uint LENGTH = RADIX_0 * RADIX_1 * RADIX_2 * RADIX_3;
const uint LAST_RADIX = RADIX_3 > 1 ? RADIX_3 : RADIX_2 > 1 ? RADIX_2 : RADIX_1 > 1 ? RADIX_1 : RADIX_0;

#include "fft_butterfly.glsl"
#include "fft_operands.glsl"

shared vec2 exchanged[LINES * PITCH];

// An invocation's line in the workgroup, and its rank in that line's team.
struct Seat { uint line, member; };

uint team() { return gl_WorkGroupSize.x / LINES; }

Seat seatFor(bool across) {
	uint i = gl_LocalInvocationID.x;
	return across ? Seat(i % LINES, i / LINES) : Seat(i / team(), i % team());
}

// A member does so many butterflies in a stage. Butterfly b takes the points b + i × LENGTH / radix.
uint turnsIn(uint radix) { return (LENGTH / radix + team() - 1) / team(); }

bool hasWork(Seat seat, uint radix, uint turn) { return (turn + 1) * team() <= LENGTH / radix || turn * team() + seat.member < LENGTH / radix; }

// A member with no work repeats the last butterfly, and keeps it to itself.
uint butterflyOf(Seat seat, uint radix, uint turn) { return hasWork(seat, radix, turn) ? turn * team() + seat.member : LENGTH / radix - 1; }

// The point that goes into register i in a stage. After the last stage, it is also the one in resultSlot(i).
uint pointOf(Seat seat, uint radix, uint i) { return butterflyOf(seat, radix, i / radix) + i % radix * (LENGTH / radix); }

uint resultSlot(uint radix, uint i) { return i - i % radix + slotOf(radix, i % radix); }

uint scattered(uint i) { return i ^ (i >> 4 ^ i >> 8) & 15u; }

// Strides that are powers of two would meet in one bank, so those places are scattered. A point and a constant
// offset then share no bit, and can be scattered apart. Other lengths have an odd pitch.
uint placeOf(Seat seat, uint point, uint offset) {
	uint start = seat.line * PITCH + point;
	return (PITCH & PITCH - 1) == 0 ? scattered(start) ^ scattered(offset) : start + offset;
}

// Shares the results of a stage, before which the transforms had the length done.
void share(Seat seat, uint radix, uint done) {
	if (done > 1 || CONVOLVES) barrier();
	[[unroll]] for (uint i = 0; i < turnsIn(radix) * radix; i++) {
		uint b = butterflyOf(seat, radix, i / radix), k = b % done;
		if (hasWork(seat, radix, i / radix)) exchanged[placeOf(seat, (b - k) * radix + k, i % radix * done)] = held[resultSlot(radix, i)];
	}
	barrier();
}

void collect(Seat seat, uint radix) {
	[[unroll]] for (uint i = 0; i < turnsIn(radix) * radix; i++) {
		held[i] = exchanged[placeOf(seat, butterflyOf(seat, radix, i / radix), i % radix * (LENGTH / radix))];
	}
}

void laterStage(Seat before, uint radixBefore, Seat seat, uint radix, uint done) {
	if (radix == 1) return;
	share(before, radixBefore, done / radixBefore);
	collect(seat, radix);
	[[unroll]] for (uint turn = 0; turn < turnsIn(radix); turn++) {
		turnPoints(radix, turn * radix, fractionPhase(butterflyOf(seat, radix, turn) % done, done * radix));
		butterfly(radix, turn * radix);
	}
}

// With one stage a team has one member, so the two seats are the same.
void transform(Seat reader, Seat writer) {
	[[unroll]] for (uint turn = 0; turn < turnsIn(RADIX_0); turn++) butterfly(RADIX_0, turn * RADIX_0);
	laterStage(reader, RADIX_0, writer, RADIX_1, RADIX_0);
	laterStage(writer, RADIX_1, writer, RADIX_2, RADIX_0 * RADIX_1);
	laterStage(writer, RADIX_2, writer, RADIX_3, RADIX_0 * RADIX_1 * RADIX_2);
}

// Leaves the conjugates of the products where a transform starts, so that it goes the way back.
void applyFilter(Line line, Seat reader, Seat writer) {
	[[unroll]] for (uint i = 0; i < turnsIn(LAST_RADIX) * LAST_RADIX; i++) {
		uint slot = resultSlot(LAST_RADIX, i);
		held[slot] = conjugate(times(held[slot], filterPoint(line, pointOf(writer, LAST_RADIX, i))));
	}
	share(writer, LAST_RADIX, LENGTH / LAST_RADIX);
	collect(reader, RADIX_0);
}

// Adds a zero that seems to depend on the points. Compilers would otherwise work out later roots and places early, or keep earlier ones, and spill.
Seat fromHereOn(Seat seat) { return Seat(seat.line, seat.member + (floatBitsToUint(held[0].x) & p.lines >> 31)); }

void main() {
	uint first = scoriaGroup() * LINES;
	if (first >= p.lines) return;
	Seat reader = seatFor(SOURCE_ACROSS), writer = seatFor(RESULT_ACROSS);
	Line line = locate(min(first + reader.line, p.lines - 1));
	[[unroll]] for (uint i = 0; i < turnsIn(RADIX_0) * RADIX_0; i++) held[i] = readPoint(line, pointOf(reader, RADIX_0, i));

	line = locate(min(first + writer.line, p.lines - 1));
	[[unroll]] for (uint left = CONVOLVES ? 2 : 1; left > 0; left--) {
		transform(reader, writer);
		if (left == 2) {
			applyFilter(line, reader, writer);
			reader = fromHereOn(reader), writer = fromHereOn(writer);
		}
	}

	const bool untangles = HALVED && SOURCE_PARTS == 1;
	if (untangles || CHIRPS_RESULT) writer = fromHereOn(writer);
	if (untangles) share(writer, LAST_RADIX, LENGTH / LAST_RADIX);
	if (first + writer.line >= p.lines) return;
	[[unroll]] for (uint i = 0; i < turnsIn(LAST_RADIX) * LAST_RADIX; i++) {
		uint k = pointOf(writer, LAST_RADIX, i);
		vec2 point = held[resultSlot(LAST_RADIX, i)];
		if (untangles) point = untangle(point, exchanged[placeOf(writer, k == 0 ? 0 : LENGTH - k, 0)], k);
		if (hasWork(writer, LAST_RADIX, i / LAST_RADIX)) writePoint(line, k, CONVOLVES ? conjugate(point) : point);
	}
	if (untangles && writer.member == 0) writePoint(line, LENGTH, vec2(2 * (held[0].x - held[0].y), 0));
}

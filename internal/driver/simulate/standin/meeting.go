package standin

import "slices"

// Lavapipe runs the octets of a workgroup in turns, each until its next barrier, and never asks whether
// they are at the same one. So a barrier is only a way to yield, and the octets keep order themselves.
//
// An octet that needs the others writes down its place in the code, and yields until none of its subgroup
// is running or at an earlier place. Those that share the place then meet. The others have passed it by,
// as a card's inactive lanes do. All yield once more before moving on, so that each has seen the same.

// These are places too. Those of the code lie between the first two.
const running, atBarrier, gone = 0, 1<<32 - 2, 1<<32 - 1

type meetingRoom struct {
	// places numbers the instructions of each function at which octets meet. A call takes as many numbers as its function.
	places map[*function]map[int]uint32
	spans  map[*function]uint32
	// The variables. The base is private, and added to a function's own places.
	base, whereabouts, waiting, finished id
	slots                                map[id]id // arrays for values, by their type
}

func (r *rewriter) planMeetings() {
	if !r.has(r.crossesOctets) {
		return
	}
	r.room = &meetingRoom{
		places: map[*function]map[int]uint32{}, spans: map[*function]uint32{}, slots: map[id]id{},
		base: r.global(private, r.uint(), r.number(0)), whereabouts: r.sharedArray(r.uint(), r.subgroups()*r.ratio),
		waiting: r.global(workgroup, r.uint()), finished: r.global(workgroup, r.uint()),
	}
	for _, f := range r.functions {
		r.span(f)
	}
}

// span numbers a function's places in the order of its code, and counts them.
//
// An octet that skips a meeting in a loop must not get to an earlier one of the next round
// before the others do. So a loop that has both meetings and branches ends with one more.
func (r *rewriter) span(f *function) uint32 {
	if r.room.places[f] != nil {
		return r.room.spans[f]
	}
	type tally struct{ places, branches uint32 }
	var now tally
	var code []instruction
	places, atHeaders, rejoins := map[int]uint32{}, map[id]tally{}, false
	for _, in := range f.code {
		if rejoins && !slices.Contains([]uint32{opPhi, opLine, opNoLine}, in.opcode) {
			now.places++
			places[len(code)], rejoins = now.places, false
			code = append(code, newInstruction(opControlBarrier)) // which meetAt replaces
		}
		switch {
		case in.opcode == opLoopMerge:
			now.branches++
			atHeaders[in.operands[1]] = now
		case in.opcode == opSelectionMerge:
			now.branches++
		case in.opcode == opLabel:
			then, continuesLoop := atHeaders[in.operands[0]]
			rejoins = continuesLoop && now.places > then.places && now.branches > then.branches
		case in.opcode == opFunctionCall:
			if inner := r.span(r.function(in.operands[2])); inner > 0 {
				places[len(code)] = now.places
				now = tally{now.places + inner, now.branches + 1}
			}
		case r.crossesOctets(in):
			now.places++
			places[len(code)] = now.places
		}
		code = append(code, in)
	}
	f.code, r.room.places[f], r.room.spans[f] = code, places, now.places
	return now.places
}

func (room *meetingRoom) placeOf(f *function, index int) (place uint32, meets bool) {
	if room != nil {
		place, meets = room.places[f][index]
	}
	return place, meets
}

// meetAt replaces an instruction that has a place.
func (r *rewriter) meetAt(b *block, in instruction, place uint32) {
	switch in.opcode {
	case opFunctionCall:
		b.add(r.room.base, place)
		b.code = append(b.code, in)
		b.add(r.room.base, -place)
	case opControlBarrier:
		b.call(0, nil, func(b *block, _ []id) id {
			r.meet(b, place, func([]id) {})
			return 0
		})
	default:
		r.replaceExchange(b, in, place)
	}
}

func (b *block) yield() {
	b.do(opControlBarrier, b.number(scopeWorkgroup), b.number(scopeWorkgroup), b.number(allMemory))
}

// meet calls read when the octets of the subgroup that come to a place are all there. It tells which they are.
func (r *rewriter) meet(b *block, place uint32, read func(present []id)) {
	here, own, first := b.with(opIAdd, b.load(r.room.base), place), b.at(r.room.whereabouts, r.octet(b)), r.firstOctet(b)
	b.store(own, here)
	present := make([]id, r.ratio)
	b.repeat(func() id {
		b.yield()
		earliest := here
		for i := range r.ratio {
			there := b.load(b.at(r.room.whereabouts, b.with(opIAdd, first, i)))
			earliest, present[i] = b.extended(glslUMin, earliest, there), b.test(opIEqual, there, here)
		}
		return b.test(opIEqual, earliest, here)
	})
	read(present)
	b.yield()
	b.store(own, r.number(running))
}

func (r *rewriter) awaitAll(b *block, counter id) {
	b.add(counter, 1)
	b.repeat(func() id {
		b.yield()
		return b.test(opIEqual, b.load(counter), r.number(r.octets))
	})
}

// workgroupBarrier has to count, because subgroups yield for different numbers of turns on their way to it.
func (r *rewriter) workgroupBarrier(b *block, _ []id) id {
	own := b.at(r.room.whereabouts, r.octet(b))
	b.store(own, r.number(atBarrier))
	r.awaitAll(b, r.room.waiting)
	b.yield()
	b.add(r.room.waiting, 1<<32-1)
	b.store(own, r.number(running))
	return 0
}

func (r *rewriter) openRoom(b *block) {
	if r.room == nil {
		return
	}
	b.store(b.at(r.room.whereabouts, r.octet(b)), r.number(running))
	for missing := r.octets; missing%r.ratio != 0; missing++ {
		b.store(b.at(r.room.whereabouts, r.number(missing)), r.number(gone))
	}
	b.store(r.room.waiting, r.number(0))
	b.store(r.room.finished, r.number(0))
	b.yield()
}

// leaveRoom waits for the others, because lavapipe ends a workgroup in the turn after its first octet has.
func (r *rewriter) leaveRoom(b *block) {
	if r.room == nil {
		return
	}
	b.store(b.at(r.room.whereabouts, r.octet(b)), r.number(gone))
	b.add(r.room.waiting, 1)
	r.awaitAll(b, r.room.finished)
}

// slotsFor returns an array with room for a value from each invocation.
func (r *rewriter) slotsFor(value id) id {
	typ := r.typeOf(value)
	if r.room.slots[typ] == 0 {
		r.room.slots[typ] = r.sharedArray(typ, r.subgroups()*r.Lanes)
	}
	return r.room.slots[typ]
}

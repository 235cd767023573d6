package rows

import (
	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// team combines the partials of its members. The whole workgroup must reach its methods together.
type team struct {
	Fold
	k             *ir.Kernel
	size          int
	member        ir.Value
	usesSubgroups bool
	slots         []ir.Shared
}

// team uses subgroup arithmetic if it is the whole workgroup and its partials are words.
func (p piece) team(f Fold) team {
	t := team{Fold: f, k: p.k, size: p.Team, member: p.member, usesSubgroups: p.HasSubgroups && p.Team == p.Invocations && f.Held().Bytes() == 4}
	if t.size > 1 {
		for _, v := range f.identity(p.k) {
			t.slots = append(t.slots, p.k.NewShared(v.Type(), p.Invocations))
		}
	}
	return t
}

func (t team) slot(at ir.Value) (p partial) {
	for _, s := range t.slots {
		p = append(p, s.Get(at))
	}
	return p
}

func (t team) setSlot(at ir.Value, p partial) {
	for i, s := range t.slots {
		s.Set(at, p[i])
	}
}

// fold gives the first member the combination of all their partials. It may be called once.
func (t team) fold(own partial) partial {
	if t.size == 1 {
		return own
	}
	k := t.k
	if t.usesSubgroups {
		all := newTally(t.foldSubgroup(own))
		t.amongSubgroups(all.get(), func() {
			all.set(t.slot(k.Word(0)))
			k.For(k.Word(1), k.Subgroup(ir.SubgroupCount), ir.N(1), func(s ir.Value) { t.include(all, t.slot(s)) })
		})
		return all.get()
	}
	all := newTally(own)
	t.setSlot(k.Local(), own)
	for reach := t.size / 2; reach > 0; reach /= 2 {
		k.Barrier()
		k.If(t.member.Less(ir.N(reach)), func() {
			t.include(all, t.slot(k.Local().Add(ir.N(reach))))
			t.setSlot(k.Local(), all.get())
		})
	}
	return all.get()
}

func (t team) foldSubgroup(own partial) partial {
	all := partial{own[0].SubgroupReduce(t.op())}
	if t.GivesIndex() {
		all = append(all, ir.Where(own[0].Equal(all[0]), own[1], ir.N(0)).SubgroupReduce(ir.Max))
	}
	return all
}

// amongSubgroups runs statements that find each subgroup's total in its slot, unless there is only one.
func (t team) amongSubgroups(total partial, body func()) {
	k := t.k
	k.If(k.Subgroup(ir.SubgroupCount).Greater(ir.N(1)), func() {
		k.If(k.Subgroup(ir.SubgroupLane).Equal(ir.N(0)), func() { t.setSlot(k.Subgroup(ir.SubgroupNumber), total) })
		k.Barrier()
		body()
	})
}

// scan combines the partials of the members of a lower [team.rank], and those of all. They have no index.
func (t team) scan(own partial) (earlier, total partial) {
	k, identity := t.k, t.identity(t.k)
	switch {
	case t.size == 1:
		return identity, own
	case t.usesSubgroups:
		before, all := newTally(partial{own[0].SubgroupScan(t.op())}), newTally(t.foldSubgroup(own))
		t.amongSubgroups(all.get(), func() {
			all.set(identity)
			k.For(k.Word(0), k.Subgroup(ir.SubgroupCount), ir.N(1), func(s ir.Value) {
				k.If(s.Equal(k.Subgroup(ir.SubgroupNumber)), func() { t.include(before, all.get()) })
				t.include(all, t.slot(s))
			})
			k.Barrier()
		})
		return before.get(), all.get()
	}
	first := k.Local().Sub(t.member)
	// back is what the member some way before this one has shared, if there is one.
	back := func(reach int) partial {
		exists := t.member.GreaterEqual(ir.N(reach))
		return partial{ir.Where(exists, t.slot(ir.Where(exists, k.Local().Sub(ir.N(reach)), first))[0], identity[0])}
	}
	t.setSlot(k.Local(), own)
	k.Barrier()
	for reach := 1; reach < t.size; reach *= 2 {
		own = t.combine(back(reach), own)
		k.Barrier()
		t.setSlot(k.Local(), own)
		k.Barrier()
	}
	earlier, total = back(1), t.slot(first.Add(ir.N(t.size-1)))
	k.Barrier()
	return earlier, total
}

// rank is a member's place in a scan. Subgroups need not follow the local numbers, so it is found by scanning.
func (t team) rank() ir.Value {
	if !t.usesSubgroups {
		return t.member
	}
	t.Fold, t.slots = Fold{Sum, dtype.U32}, []ir.Shared{t.k.NewShared(ir.Scalar(ir.U32), t.size)}
	earlier, _ := t.scan(partial{t.k.Word(1)})
	return earlier[0]
}

package mem

import "github.com/scoria-gpu/scoria/internal/mem/residency"

// residents lists the extents that take room of the budget, for each usage by last use.
type residents [residency.Usages]struct{ oldest, newest *extent }

func (e *extent) isListed() bool { return !e.owner.outsideBudget() && !e.isCopy }

func (all *residents) add(e *extent) {
	if !e.isListed() {
		return
	}
	l := &all[e.owner.usage]
	if e.older, e.newer = l.newest, nil; l.newest == nil {
		l.oldest = e
	} else {
		l.newest.newer = e
	}
	l.newest = e
}

func (all *residents) remove(e *extent) {
	if !e.isListed() {
		return
	}
	l := &all[e.owner.usage]
	if e.older == nil {
		l.oldest = e.newer
	} else {
		e.older.newer = e.newer
	}
	if e.newer == nil {
		l.newest = e.older
	} else {
		e.newer.older = e.older
	}
	e.older, e.newer = nil, nil
}

func (all *residents) touch(e *extent) {
	if e.newer != nil {
		all.remove(e)
		all.add(e)
	}
}

// victim is the extent to spill next: by usage, then the one unused for longest. What a paged program keeps goes last for
// its own sake, and then what it has just used, which a loop needs latest. Without wholes, only windows are given up.
// If there is none, busy tells whether there will be.
func (all *residents) victim(of *Paging, wholes bool) (victim *extent, busy bool) {
	var kept *extent
	for _, usage := range residency.SpillOrder {
		var keptOfUsage *extent
		for e := all[usage].oldest; e != nil; e = e.newer {
			switch {
			case !e.mayMove() || !wholes && !e.isWindow():
			case e.isBusy():
				busy = true
			case of == nil || e.keptFor != of || e.leaves:
				return e, false
			case e.stays || keptOfUsage == nil:
				keptOfUsage = e
			}
		}
		if kept == nil || !kept.stays && keptOfUsage != nil && keptOfUsage.stays {
			kept = keptOfUsage
		}
	}
	return kept, busy
}

func (all *residents) all() (list []*extent) {
	for _, usage := range residency.SpillOrder {
		for e := all[usage].oldest; e != nil; e = e.newer {
			list = append(list, e)
		}
	}
	return list
}

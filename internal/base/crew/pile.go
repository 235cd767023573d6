package crew

import "slices"

// pile is the jobs that nobody has taken. Its size does not grow with the number of those that nobody holds.
type pile struct {
	held     [][]int64 // by member, in order
	returned []int64   // in order
	// Jobs from next on are free, but for those that were held.
	next    int64
	wasHeld map[int64]bool
}

func newPile(jobs Jobs, members int) pile {
	p := pile{held: make([][]int64, members), wasHeld: map[int64]bool{}}
	for member, held := range jobs.Held {
		p.held[member] = slices.Clone(held)
		for _, job := range held {
			p.wasHeld[job] = true
		}
	}
	return p
}

func takeFirst(jobs *[]int64, limit int64) (job int64, ok bool) {
	if ok = len(*jobs) > 0 && (*jobs)[0] < limit; ok {
		job, *jobs = (*jobs)[0], (*jobs)[1:]
	}
	return job, ok
}

// take finds a job below a limit that no other member holds. Those that came back go first, since output waits for them.
func (p *pile) take(member int, limit int64) (job int64, ok bool) {
	if job, ok := takeFirst(&p.returned, limit); ok {
		return job, true
	}
	if job, ok := takeFirst(&p.held[member], limit); ok {
		return job, true
	}
	for p.wasHeld[p.next] {
		p.next++
	}
	if p.next >= limit {
		return 0, false
	}
	p.next++
	return p.next - 1, true
}

// steal takes the job below a limit that its holder would come to last.
func (p *pile) steal(limit int64) (job int64, ok bool) {
	var victim, most int
	for member, held := range p.held {
		if below, _ := slices.BinarySearch(held, limit); below > most {
			victim, most = member, below
		}
	}
	if most == 0 {
		return 0, false
	}
	job = p.held[victim][most-1]
	p.held[victim] = slices.Delete(p.held[victim], most-1, most)
	return job, true
}

// giveBack frees what a member had taken, and what it held.
func (p *pile) giveBack(member int, taken []int64) {
	p.returned, p.held[member] = slices.Concat(p.returned, taken, p.held[member]), nil
	slices.Sort(p.returned)
}

package crew

import (
	"context"
	"slices"
	"sync"
)

// Jobs are numbered from zero.
type Jobs struct {
	Count int64
	// Deliver, if set, is called for each finished job, in order, on the caller's goroutine.
	Deliver func(job int64) error
	// Ahead, if set, bounds the jobs from the first undelivered one to the last that is begun. So results
	// can wait for their turn in Ahead slots, by job % Ahead.
	Ahead int64
	// Held lists, by member and in order, the jobs whose data it has already. No job is in two lists.
	Held [][]int64
}

// Do gives the next job to whichever member is free, until all are done. A member does one job at a time, on a goroutine
// of its own. Work returns the job's size, for the shares. The job of a member that is lost is done again by another.
func (c *Crew) Do(ctx context.Context, jobs Jobs, work func(ctx context.Context, member int, job int64) (size int64, err error)) error {
	return c.Deal(ctx, jobs, func(ctx context.Context, h *Hand) error {
		for job, ok := h.Next(); ok; job, ok = h.Next() {
			size, err := work(ctx, h.Member, job)
			if err != nil {
				return err
			}
			h.Done(job, size)
		}
		return nil
	})
}

// Deal is Do for members that begin a job before the last is finished. It calls play once for each working member.
// That returns on an error, or when its hand is empty and has no Next.
func (c *Crew) Deal(ctx context.Context, jobs Jobs, play func(context.Context, *Hand) error) error {
	if err := c.Err(); err != nil {
		return err
	}
	d := &deal{crew: c, Jobs: jobs, pile: newPile(jobs, len(c.members)), finished: map[int64]bool{}}
	hands := d.firstRound()
	if len(hands) == 0 {
		return c.Err()
	}
	w := newWorkers(ctx)
	d.changed.L, d.ended = &d.mu, ctx.Err()
	context.AfterFunc(w.ctx, func() { d.change(func() { d.ended = w.ctx.Err() }) })
	for _, h := range hands {
		w.start(func() error {
			defer h.setBusy(false)
			return h.fold(play(w.ctx, h))
		})
	}
	defer w.all.Wait()
	defer w.cancel() // if Deliver panics
	w.fail(d.deliverAll(), nil)
	return w.wait()
}

type deal struct {
	Jobs
	crew *Crew

	mu        sync.Mutex
	changed   sync.Cond
	ended     error // of the context
	pile      pile
	finished  map[int64]bool // and not delivered
	delivered int64
}

// firstRound sets a job aside for each member, so that one which is slow to start is not left out.
func (d *deal) firstRound() (hands []*Hand) {
	for _, member := range d.crew.leastBusyFirst() {
		h := &Hand{Member: member, deal: d}
		if h.first, h.hasFirst = d.pile.take(member, d.limit()); h.hasFirst {
			h.jobs = []int64{h.first}
		}
		h.setBusy(true)
		hands = append(hands, h)
	}
	return hands
}

// limit is the first job that may not begin yet.
func (d *deal) limit() int64 {
	if d.Ahead > 0 {
		return min(d.delivered+d.Ahead, d.Count)
	}
	return d.Count
}

func (d *deal) change(alter func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	alter()
	d.changed.Broadcast()
}

func (d *deal) deliverAll() error {
	for job := range d.Count {
		err := d.await(job)
		if err == nil && d.Deliver != nil {
			err = d.Deliver(job)
		}
		if err != nil {
			return err
		}
		d.change(func() {
			delete(d.finished, job)
			d.delivered++
		})
	}
	return nil
}

func (d *deal) await(job int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for !d.finished[job] && d.ended == nil {
		d.changed.Wait()
	}
	return d.ended
}

// Hand is the jobs that one member has taken and not finished. It is for that member's goroutine.
type Hand struct {
	Member int
	// Stateful is to be set once a job may have left its result on the device, whose loss is then an error.
	Stateful bool

	deal           *deal
	jobs           []int64
	first          int64
	hasFirst, busy bool
}

// Next takes a job. If there is none for now, an empty hand waits until one comes back or all is over. Any other
// does not, because all may be waiting for its jobs.
func (h *Hand) Next() (job int64, ok bool) {
	d := h.deal
	d.mu.Lock()
	defer d.mu.Unlock()
	if h.hasFirst && d.ended == nil {
		h.hasFirst = false
		return h.first, true
	}
	for d.ended == nil && d.delivered < d.Count {
		if job, ok = d.pile.take(h.Member, d.limit()); !ok {
			job, ok = d.pile.steal(d.limit())
		}
		if ok {
			h.jobs = append(h.jobs, job)
			h.setBusy(true)
			return job, true
		}
		if len(h.jobs) > 0 {
			break
		}
		h.setBusy(false)
		d.changed.Wait()
	}
	return 0, false
}

// Done finishes a job of the hand. Its size counts toward the member's share.
func (h *Hand) Done(job, size int64) {
	d := h.deal
	d.crew.Count(h.Member, size)
	h.jobs = slices.DeleteFunc(h.jobs, func(other int64) bool { return other == job })
	d.change(func() { d.finished[job] = true })
}

func (h *Hand) setBusy(busy bool) {
	if busy == h.busy {
		return
	}
	h.busy = busy
	h.deal.crew.change(h.Member, func(s *Standing) {
		if busy {
			s.Busy++
		} else {
			s.Busy--
		}
	})
}

// fold gives the jobs of a lost member back, or else returns what is to end the deal.
func (h *Hand) fold(err error) error {
	d := h.deal
	if err == nil || h.Stateful {
		return d.crew.Blame(h.Member, err)
	}
	if err := d.crew.forgive(h.Member, err); err != nil {
		return err
	}
	d.change(func() { d.pile.giveBack(h.Member, h.jobs) })
	return nil
}

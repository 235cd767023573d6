package crew_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/base/crew"
)

var errLost, errOther = errors.New("lost"), errors.New("other")

type device struct{ lost atomic.Bool }

func (d *device) Err() error {
	if d.lost.Load() {
		return errLost
	}
	return nil
}

func (d *device) lose() error {
	d.lost.Store(true)
	return errLost
}

type trio struct {
	*crew.Crew
	devices [3]device
	log     bytes.Buffer
}

func newTrio() *trio {
	c := new(trio)
	logger := slog.New(slog.NewTextHandler(&c.log, nil))
	var members []crew.Member
	for i, name := range []string{"a", "b", "c"} {
		members = append(members, crew.Member{Name: name, Device: &c.devices[i], Logger: logger})
	}
	c.Crew = crew.New(errLost, members...)
	return c
}

func (c *trio) work() (each []int64) {
	for _, s := range c.Standings() {
		each = append(each, s.Work)
	}
	return each
}

// inOrder counts the deliveries.
func inOrder(t *testing.T, count *atomic.Int64) func(int64) error {
	return func(job int64) error {
		assert.Equal(t, count.Add(1)-1, job)
		return nil
	}
}

func TestSharesFollowSpeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, delivered := newTrio(), new(atomic.Int64)
		require.NoError(t, c.Do(t.Context(), crew.Jobs{Count: 70, Deliver: inOrder(t, delivered)}, func(_ context.Context, member int, _ int64) (int64, error) {
			time.Sleep(time.Second << member)
			return 2, nil
		}))
		assert.Equal(t, []int64{80, 40, 20}, c.work())
		assert.EqualValues(t, 70, delivered.Load())
	})
}

func TestNobodyRunsFurtherAheadThanAllowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, delivered := newTrio(), new(atomic.Int64)
		jobs := crew.Jobs{Count: 50, Ahead: 5, Deliver: inOrder(t, delivered), Held: [][]int64{{30, 40}, nil, {1, 2, 3, 49}}}
		require.NoError(t, c.Do(t.Context(), jobs, func(_ context.Context, member int, job int64) (int64, error) {
			assert.Less(t, job, delivered.Load()+5)
			time.Sleep(time.Second << (4 * member))
			return 1, nil
		}))
		assert.EqualValues(t, 50, delivered.Load())
	})
}

func TestHeldJobsGoToTheirHolderUntilAnotherHasNothingToDo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		doer := make([]int, 10)
		jobs := crew.Jobs{Count: 10, Held: [][]int64{{7, 8}, {0, 1, 2, 3, 4}, {9}}}
		require.NoError(t, newTrio().Do(t.Context(), jobs, func(_ context.Context, member int, job int64) (int64, error) {
			doer[job] = member
			time.Sleep([]time.Duration{2, 3, 100}[member] * time.Second)
			return 1, nil
		}))
		assert.Equal(t, []int{1, 1, 1, 1, 0, 0, 0, 0, 0, 2}, doer)
	})
}

func TestTheJobsOfTheLostGoToTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, delivered := newTrio(), new(atomic.Int64)
		jobs := crew.Jobs{Count: 20, Ahead: 4, Deliver: inOrder(t, delivered), Held: [][]int64{nil, {1, 15}}}
		require.NoError(t, c.Do(t.Context(), jobs, func(_ context.Context, member int, _ int64) (int64, error) {
			if member > 0 {
				time.Sleep(time.Duration(member) * time.Hour) // by when the first has nothing left
				return 0, c.devices[member].lose()
			}
			return 1, nil
		}))
		assert.Equal(t, []int64{20, 0, 0}, c.work())
		assert.Equal(t, 2, strings.Count(c.log.String(), "work handed over"))

		err := c.Do(t.Context(), crew.Jobs{Count: 3}, func(_ context.Context, member int, _ int64) (int64, error) { return 0, c.devices[member].lose() })
		assert.EqualError(t, err, "on a: lost")
		assert.EqualError(t, c.Err(), "on a: lost\non b: lost\non c: lost")
	})
}

func TestTheFirstFailureEndsADeal(t *testing.T) {
	failing := func(fail func() error) func(context.Context, int, int64) (int64, error) {
		return func(ctx context.Context, member int, _ int64) (int64, error) {
			if member == 1 {
				return 0, fail()
			}
			<-ctx.Done()
			return 0, ctx.Err()
		}
	}
	c, many := newTrio(), crew.Jobs{Count: 1 << 40}
	assert.EqualError(t, c.Do(t.Context(), many, failing(func() error { return errOther })), "on b: other")
	assert.PanicsWithValue(t, "work", func() { _ = c.Do(t.Context(), many, failing(func() error { panic("work") })) })
	ctx, cancel := context.WithCancel(t.Context())
	assert.Equal(t, context.Canceled, c.Do(ctx, many, failing(func() error { cancel(); return nil })))

	succeed := func(context.Context, int, int64) (int64, error) { return 1, nil }
	many.Ahead, many.Deliver = 8, func(int64) error { return errOther }
	assert.Equal(t, errOther, c.Do(t.Context(), many, succeed))
	many.Deliver = func(int64) error { panic("delivery") }
	assert.PanicsWithValue(t, "delivery", func() { _ = c.Do(t.Context(), many, succeed) })
	for _, s := range c.Standings() {
		assert.Zero(t, s.Busy)
	}
}

func TestCallersWithOneJobEachUseAllMembers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTrio()
		for range 3 {
			go func() {
				assert.NoError(t, c.Do(t.Context(), crew.Jobs{Count: 1}, func(context.Context, int, int64) (int64, error) {
					time.Sleep(time.Second)
					return 1, nil
				}))
			}()
			synctest.Wait()
		}
		time.Sleep(time.Hour)
		assert.Equal(t, []int64{1, 1, 1}, c.work())
	})
}

func TestStatefulWorkStartsAgainWithoutTheLost(t *testing.T) {
	c := newTrio()
	var errs []error
	require.NoError(t, c.Again(func() error {
		err := c.Deal(t.Context(), crew.Jobs{Count: 9}, func(_ context.Context, h *crew.Hand) error {
			if h.Stateful = true; h.Member == 2 {
				return c.devices[2].lose()
			}
			for job, ok := h.Next(); ok; job, ok = h.Next() {
				h.Done(job, 1)
			}
			return nil
		})
		errs = append(errs, err)
		return err
	}))
	require.Len(t, errs, 2)
	assert.EqualError(t, errs[0], "on c: lost")
	assert.Contains(t, c.log.String(), "device=c")
	assert.Equal(t, errLost, c.Again(func() error { return errLost }), "no member was lost this time")

	require.NoError(t, c.Each(t.Context(), func(_ context.Context, member int) error {
		if assert.NotEqual(t, 2, member); member == 0 {
			return c.devices[0].lose()
		}
		return nil
	}))
	assert.Equal(t, []int{1}, c.Working())
}

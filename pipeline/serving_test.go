package pipeline_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func TestKeptProgramsGiveUpPinnedMemoryForARequest(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA), scoria.WithPinnedLimit(units.MiB))
	f := prepare(t, r, tripleAt, options{})
	const shapes = 6 // whose inputs and outputs would take more than the limit leaves for them
	for i := range 2 * shapes {
		request(t, f, 1, int(4*block/4)-i%shapes)
	}
	assert.EqualValues(t, shapes, f.Counters().Programs)
}

func TestARunThatWaitsItsTurnCanBeCancelled(t *testing.T) {
	r := testrig.Open(t, scoria.WithStrategy(memory.Streaming(block)))
	// A paged run plans in its turn, so this one keeps its buffer for as long as the test likes.
	shared := r.New(4*block, memory.BufferOptions{})
	planning, proceed := make(chan struct{}), make(chan struct{})
	stall, recordings := sync.OnceFunc(func() { close(planning); <-proceed }), 0
	slow := r.Program(func(rec *pipeline.Recorder) {
		rec.Split(func(rec *pipeline.Recorder, _ pipeline.Limit) {
			if recordings++; recordings > 1 {
				stall()
			}
			rec.Zero(shared)
		})
	})
	word := shared.Range().Section(0, 4)
	body := func(rec *pipeline.Recorder) { testrig.Mix(rec, set, word, word) }
	quick, f := r.Program(body), prepare(t, r, func(rec *pipeline.Recorder, _ pipeline.Shape) { body(rec) }, options{})
	run := func(tokens int) func(context.Context) error {
		return func(ctx context.Context) error { return f.Run(ctx, pipeline.Shape{"tokens": tokens}) }
	}
	require.NoError(t, errors.Join(run(1)(t.Context()), run(1)(t.Context())))
	var others sync.WaitGroup
	others.Go(func() { assert.NoError(t, slow.Run(t.Context())) })
	<-planning

	for name, call := range map[string]func(context.Context) error{
		"program": func(ctx context.Context) error { return quick.Run(ctx) },
		"do":      func(ctx context.Context) error { return r.Do(ctx, body) },
		"replay":  run(1),
		"eager":   run(2),
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
		result := make(chan error, 1)
		others.Go(func() { result <- call(ctx) })
		select {
		case err := <-result:
			assert.ErrorIs(t, err, context.DeadlineExceeded, name)
		case <-time.After(hang):
			t.Errorf("%s: the call ignores its context", name)
		}
		cancel()
	}
	close(proceed)
	others.Wait()
	r.Holds(word, []uint32{0}) // none of them ever started
}

// hang is when a call counts as stuck.
const hang = time.Minute

func TestADiscardedRunKeepsNoMemory(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA), scoria.WithPinnedLimit(units.MiB))
	p := r.Program(func(rec *pipeline.Recorder) { triple(rec, int(4*block/4)) })
	dropped, got := []uint32{0}, []uint32{0}
	var last pipeline.Pending
	for range 8 { // twice what the limit has room for
		run, err := p.Start(t.Context(), given.With(nil), returned.Into(dropped))
		require.NoError(t, err)
		last = run
		run.Discard()
	}
	run, err := p.Start(t.Context(), given.With([]uint32{2}), returned.Into(got))
	require.NoError(t, err)
	last.Discard() // its memory may be that run's by now
	require.NoError(t, last.Wait(t.Context()))
	require.NoError(t, run.Wait(t.Context()))
	assert.Equal(t, []uint32{0, 7}, append(dropped, got...))
}

func TestAShapeIsCapturedAfterItsBodyHasPanicked(t *testing.T) {
	recordings := 0
	f := prepare(t, testrig.Open(t), func(rec *pipeline.Recorder, s pipeline.Shape) {
		if recordings++; recordings == 2 {
			panic("a server would recover")
		}
		tripleAt(rec, s)
	}, options{})
	request(t, f, 1, 1)
	require.Panics(t, func() { request(t, f, 1, 1) })
	request(t, f, 1, 1)
	assert.EqualValues(t, 1, f.Counters().Captured)
}

func TestNewShapesMayBeRecordedWhileOthersArrive(t *testing.T) { // for the race detector
	f := prepare(t, testrig.Open(t), tripleAt, options{})
	var callers sync.WaitGroup
	callers.Go(func() { request(t, f, 1, 1) })
	for f.Counters().EagerUnseen == 0 {
		time.Sleep(time.Millisecond)
	}
	_, err := f.Bucket(pipeline.Shape{"batch": 1, "tokens": 2})
	assert.NoError(t, err)
	callers.Wait()
}

func TestARunThatWaitsForEarlierOnesLeavesTheMemoryUnlocked(t *testing.T) {
	r := testrig.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA))
	counter := r.New(4, memory.BufferOptions{})
	p := r.Program(func(rec *pipeline.Recorder) { testrig.Mix(rec, mix, counter, counter) })
	var busy atomic.Bool
	waiting := make(chan struct{})
	signal := sync.OnceFunc(func() { close(waiting) })
	busy.Store(true)
	r.Layer.FailCalls(func(call string) vulkan.Result {
		if call == "vkWaitSemaphores" && busy.Load() {
			signal()
			return vulkan.Timeout
		}
		return vulkan.Success
	})
	var starter sync.WaitGroup
	starter.Go(func() {
		for range 8 { // more than may be in flight
			assert.NoError(t, testrig.Started(p.Start(t.Context())))
		}
	})
	<-waiting
	time.Sleep(20 * time.Millisecond)
	unlocked := make(chan memory.Stats, 1)
	go func() { unlocked <- r.Stats() }()
	select {
	case <-unlocked:
	case <-time.After(time.Minute):
		t.Error("the memory is locked")
	}
	busy.Store(false)
	starter.Wait()
}

package main

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func passes(context.Context, *record) error { return nil }

func hangs(ctx context.Context, _ *record) error {
	<-ctx.Done()
	return ctx.Err()
}

// runParts returns the statuses that were saved for the first part.
func runParts(ctx context.Context, t *testing.T, s schedule, r *report, parts ...part) (saved []status) {
	r.plan(parts)
	s.save = func() error {
		saved = append(saved, r.Parts[0].Status)
		return nil
	}
	require.NoError(t, s.run(ctx, r, parts))
	return saved
}

func TestAPartThatFailsOrHangsDoesNotStopTheRest(t *testing.T) {
	var r report
	saved := runParts(t.Context(), t, schedule{limit: 50 * time.Millisecond, grace: time.Minute}, &r,
		part{"fails", func(context.Context, *record) error { return errors.New("it broke") }}, part{"hangs", hangs}, part{"passes", passes})
	assert.Equal(t, []status{running, failed, failed, failed}, saved)
	assert.Equal(t, "it broke", r.part("fails").Error)
	assert.Equal(t, failed, r.part("hangs").Status)
	assert.Contains(t, r.part("hangs").Error, "killed at the limit of 50ms")
	assert.Equal(t, passed, r.part("passes").Status)
}

func TestAPartThatCannotBeKilledIsLeftBehind(t *testing.T) {
	var r report
	runParts(t.Context(), t, schedule{limit: time.Millisecond, grace: time.Millisecond}, &r,
		part{"stuck", func(_ context.Context, r *record) error { return hangs(t.Context(), r) }})
	assert.Equal(t, failed, r.part("stuck").Status)
	assert.Contains(t, r.part("stuck").Error, "did not end when it was killed")
	assert.Less(t, partLimit+graceTime, 9*time.Minute)
}

func TestALaterRunTakesOnlyWhatIsLeft(t *testing.T) {
	r := report{Parts: []*record{{Name: "done", Status: passed}, {Name: "broke", Status: failed}, {Name: "took the machine down", Status: running}}}
	var ran []string
	var parts []part
	for _, name := range []string{"done", "broke", "took the machine down", "new"} {
		parts = append(parts, part{name, func(context.Context, *record) error {
			ran = append(ran, name)
			return nil
		}})
	}
	runParts(t.Context(), t, schedule{limit: time.Minute, grace: time.Minute}, &r, parts...)
	assert.Equal(t, []string{"new"}, ran)
	assert.Equal(t, failed, r.part("took the machine down").Status)
}

func TestTheDeadlineLeavesPartsForLater(t *testing.T) {
	var r report
	s := schedule{limit: time.Hour, grace: time.Minute, deadline: time.Now().Add(50 * time.Millisecond)}
	runParts(t.Context(), t, s, &r, part{"long", hangs}, part{"short", passes})
	assert.Equal(t, pending, r.part("long").Status)
	assert.Equal(t, pending, r.part("short").Status)

	// A part that needs more time than there is must not keep the others from ever running.
	r.part("long").CutAfter, s.deadline = 60, time.Now().Add(time.Minute)
	runParts(t.Context(), t, s, &r, part{"long", passes}, part{"short", passes})
	assert.Equal(t, pending, r.part("long").Status)
	assert.Equal(t, passed, r.part("short").Status)

	s.deadline = time.Now().Add(10 * time.Minute)
	runParts(t.Context(), t, s, &r, part{"long", passes})
	assert.Equal(t, passed, r.part("long").Status)
}

func TestAnInterruptedPartIsNoFailure(t *testing.T) {
	var r report
	ctx, interrupt := context.WithCancel(t.Context())
	runParts(ctx, t, schedule{limit: time.Hour, grace: time.Minute}, &r, part{"first", func(ctx context.Context, r *record) error {
		interrupt()
		return hangs(ctx, r)
	}}, part{"second", passes})
	assert.Equal(t, pending, r.part("first").Status)
	assert.Equal(t, pending, r.part("second").Status)
}

func TestASuiteGoesOnPastTheLimitInNewAttempts(t *testing.T) {
	var r report
	runParts(t.Context(), t, schedule{limit: 10 * time.Millisecond, grace: time.Minute}, &r, part{"suite", func(ctx context.Context, r *record) error {
		if r.noteTest(fmt.Sprint("Test", len(r.Tests)), passed, ""); len(r.Tests) == 3 {
			return nil
		}
		return hangs(ctx, r)
	}})
	assert.Equal(t, passed, r.part("suite").Status)
	assert.Len(t, r.part("suite").Tests, 3)
}

func TestPartsAreNamedUpToASlash(t *testing.T) {
	all := []part{{name: "suite/ops"}, {name: "tune/gemm-odd"}, {name: "tune/gemm-odd-large"}, {name: "suite/vk"}}
	chosen, err := partsNamed(all, []string{"tune/gemm-odd", "suite/"})
	require.NoError(t, err)
	assert.Equal(t, []part{all[0], all[1], all[3]}, chosen)
	_, err = partsNamed(all, []string{"suit"})
	assert.ErrorContains(t, err, `no part is named "suit"`)
}

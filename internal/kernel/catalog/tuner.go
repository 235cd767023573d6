package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/internal/timing/stopwatch"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Work is something to tune kernels on. It must give the same result each time.
type Work struct {
	// Choices returns those that the work makes, from [Observe].
	Choices func() ([]Choice, error)
	// Time measures the work, in which the named kernel is forced, and returns its result.
	Time func(ctx context.Context, kernel string) (stopwatch.Samples, []byte, error)
	// Agree tells whether a kernel's result is near enough to the default's.
	Agree func(got, want []byte) bool
}

// Outcome is that of the contest for one class. The winner is the default unless another kernel was clearly faster.
type Outcome struct {
	Choice
	Winner                        string
	DefaultSeconds, WinnerSeconds float64
	// Rejected names the kernels whose result differed from the default's.
	Rejected []string
}

// Tuner finds the fastest kernels for a device, and leaves them as choices of its runtime.
type Tuner struct {
	runtime *pipeline.Runtime
	tuned   map[string]bool
}

// NewTuner returns a tuner that has tuned nothing yet.
func NewTuner(rt *pipeline.Runtime) *Tuner { return &Tuner{rt, map[string]bool{}} }

// Tune holds a contest for each class that some families, or all, have in the work. It leaves out classes
// that it has met before, and those with one kernel. After an error, the class in hand is as it was.
func (t *Tuner) Tune(ctx context.Context, work Work, families []string) (outcomes []Outcome, err error) {
	choices, err := work.Choices()
	if err != nil {
		return nil, err
	}
	// Kernels are only compared with each other, and on a device that does nothing they all agree.
	if err := t.runtime.SelfTest(ctx); err != nil {
		return nil, err
	}
	for _, c := range choices {
		if t.tuned[c.Key()] || len(c.Able) < 2 || len(families) > 0 && !slices.Contains(families, c.Family) {
			continue
		}
		outcome, err := t.tuneClass(ctx, work, c)
		if err != nil {
			return outcomes, fmt.Errorf("ops: tuning %s for %s: %w", c.Family, c.Class, err)
		}
		t.tuned[c.Key()], outcomes = true, append(outcomes, outcome)
	}
	return outcomes, nil
}

func (t *Tuner) tuneClass(ctx context.Context, work Work, c Choice) (Outcome, error) {
	rt, key := t.runtime, c.Key()
	kept := rt.Chosen(key)
	defer func() { rt.Choose(key, kept) }()
	rt.Choose(key, "") // an earlier winner must win again
	choices, err := work.Choices()
	if err != nil {
		return Outcome{}, err
	}
	if i := slices.IndexFunc(choices, func(other Choice) bool { return other.Key() == key }); i >= 0 {
		c = choices[i]
	}
	outcome, err := contest(c, work.Agree, func(kernel string) (stopwatch.Samples, []byte, error) {
		rt.Choose(key, kernel)
		return work.Time(ctx, kernel)
	})
	if err != nil {
		return Outcome{}, err
	}
	if kept = ""; outcome.Winner != c.Taken {
		kept = outcome.Winner
		if classes := tunedClasses(rt, c.Family); !slices.Contains(classes, c.Class) {
			rt.Choose(classesKey(c.Family), strings.Join(append(classes, c.Class), " "))
		}
	}
	return outcome, nil
}

// contest times all kernels, and then the fastest against the default again, so that one lucky timing wins nothing.
func contest(c Choice, agree func(got, want []byte) bool, try func(kernel string) (stopwatch.Samples, []byte, error)) (Outcome, error) {
	standard, want, err := try(c.Taken)
	if err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Choice: c, Winner: c.Taken, DefaultSeconds: standard.Median(), WinnerSeconds: standard.Median()}
	fastest, best := c.Taken, standard
	for _, kernel := range c.Able {
		if kernel == c.Taken {
			continue
		}
		samples, got, err := try(kernel)
		switch {
		case err != nil:
			return outcome, err
		case !agree(got, want):
			outcome.Rejected = append(outcome.Rejected, kernel)
		case samples.Median() < best.Median():
			fastest, best = kernel, samples
		}
	}
	if !beats(best, standard) {
		return outcome, nil
	}
	if standard, _, err = try(c.Taken); err != nil {
		return outcome, err
	}
	if best, _, err = try(fastest); err == nil && beats(best, standard) {
		outcome.Winner, outcome.DefaultSeconds, outcome.WinnerSeconds = fastest, standard.Median(), best.Median()
	}
	return outcome, err
}

// beats asks that a kernel's slower runs be clearly faster than the other's faster ones.
func beats(challenger, standard stopwatch.Samples) bool {
	const margin = 0.97
	return challenger.Quantile(0.75) < margin*standard.Quantile(0.25)
}

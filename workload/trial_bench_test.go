package workload_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/timing/stopwatch"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/vk"
	"github.com/scoria-gpu/scoria/workload"
)

const (
	// Each workload gets rounds until its time is spent. In a round, each strategy runs for one turn.
	timeForWorkload, timeForTurn = 14 * time.Second, 30 * time.Millisecond
	fewestRounds, mostRounds     = 5, 41
	// After the fewest rounds, a strategy this many times as slow as the best gives its turns to the others.
	hopeless = 1.5
)

// BenchmarkAdvice runs each workload under all six strategies, and prints how the advice fared, as Markdown.
// A miss is marked in the table, and does not fail the benchmark.
func BenchmarkAdvice(b *testing.B) {
	device := open(b)
	ceilings, err := workload.MeasureCeilings(b.Context(), device)
	require.NoError(b, err)
	info, factor := device.Info(), 1.5
	if info.Type == vk.Software {
		factor = 3
	}
	rows := []string{
		"| Workload | Peak | Budget | Bound | Advised | Best | Advised / best | Predicted, ms | Measured, ms | Predicted / measured |",
		"|---|---|---|---|---|---|---|---|---|---|",
	}
	for _, w := range workloads(info.Type == vk.Software) {
		b.Run(w.name, func(b *testing.B) {
			t := newTrial(b, device, w, ceilings)
			for b.Loop() {
				t.race(b)
			}
			rows = append(rows, t.row(b, w.name, factor))
		})
	}
	fmt.Printf("\n%s, %s. Bold is a miss: over 1.10, or outside a factor of %g.\n\n%s\n\n", info.Name, info.Driver, factor, strings.Join(rows, "\n"))
}

func open(b *testing.B, options ...scoria.Option) *scoria.Device {
	device, err := scoria.Open(options...)
	require.NoError(b, err)
	closeLater(b, device)
	return device
}

func closeLater(b *testing.B, c interface{ Close() error }) {
	b.Cleanup(func() { require.NoError(b, c.Close()) })
}

// trial is one workload on a device for each strategy under which it fits.
type trial struct {
	peak     int64
	advice   workload.Advice
	entrants map[memory.Strategy]*entrant
}

type entrant struct {
	run     func() error
	repeats int
	seconds stopwatch.Samples
}

func strategyName(s memory.Strategy) string { return strings.Split(s.String(), "(")[0] }

// newTrial takes the advice before anything has run.
func newTrial(b *testing.B, dry *scoria.Device, w realWorkload, ceilings workload.Ceilings) *trial {
	job := w.prepare(b)
	profile, err := job.profile(dry)
	require.NoError(b, err)
	t := &trial{peak: int64(profile.PeakMemoryMB * units.MiB), entrants: map[memory.Strategy]*entrant{}}
	budget := units.RoundUp(int64(w.budgetInPeaks*float64(t.peak)), units.MiB)
	if w.budgetInPeaks == ample {
		budget = max(budget, 128*units.MiB)
	}
	t.advice, err = workload.Advise(profile, ceilings, workload.Budget{Bytes: budget})
	require.NoError(b, err)
	for _, s := range []memory.Strategy{
		memory.Conservative, memory.Aggressive, memory.Adaptive, memory.Streaming(min(budget/8, 64*units.MiB)), memory.Unified, memory.Pool(budget),
	} {
		options := []scoria.Option{scoria.WithStrategy(s), scoria.WithBudget(budget)}
		if strategyName(s) == strategyName(t.advice.Strategy) {
			s, options = t.advice.Strategy, t.advice.Options()
		}
		run, err := job.load(open(b, options...))
		var samples stopwatch.Samples
		if err == nil {
			// A function captures a shape only once it recurs.
			samples, err = stopwatch.Watch{Samples: 2}.Time(b.Context(), run)
		}
		if _, full := errors.AsType[*memory.OutOfMemoryError](err); !full || s == t.advice.Strategy {
			require.NoError(b, err, "under %v", s)
			t.entrants[s] = &entrant{run: run, repeats: int(timeForTurn.Seconds()/samples.Best()) + 1}
		}
	}
	return t
}

// race interleaves the strategies in a changing order, so that a drift in the machine's speed meets them all.
func (t *trial) race(b *testing.B) {
	order := slices.Collect(maps.Values(t.entrants))
	for round, start := 0, clock.Now(); round < fewestRounds || round < mostRounds && clock.Since(start) < timeForWorkload; round++ {
		if round == fewestRounds {
			limit := hopeless * t.entrants[t.best()].seconds.Median()
			order = slices.DeleteFunc(order, func(e *entrant) bool { return e.seconds.Median() > limit })
		}
		rand.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		for _, e := range order {
			turn, err := stopwatch.Watch{}.Time(b.Context(), func() (err error) {
				for i := 0; i < e.repeats && err == nil; i++ {
					err = e.run()
				}
				return err
			})
			require.NoError(b, err)
			e.seconds = append(e.seconds, turn.Best()/float64(e.repeats))
			slices.Sort(e.seconds)
		}
	}
}

func (t *trial) best() memory.Strategy {
	best := t.advice.Strategy
	for s, e := range t.entrants {
		if e.seconds.Median() < t.entrants[best].seconds.Median() {
			best = s
		}
	}
	return best
}

func (t *trial) row(b *testing.B, name string, factor float64) string {
	a, best := t.advice, t.best()
	b.ReportMetric(0, "ns/op")
	for s, e := range t.entrants {
		b.ReportMetric(1000*e.seconds.Median(), strategyName(s)+"-ms")
	}
	ratio := func(value, least, most float64) string {
		if value < least || value > most {
			return fmt.Sprintf("**%.2f**", value)
		}
		return fmt.Sprintf("%.2f", value)
	}
	measured := t.entrants[a.Strategy].seconds.Median()
	return fmt.Sprintf("| %s | %s | %s | %s | %v | %s | %s | %.3g | %.3g | %s |",
		name, units.Format(t.peak), units.Format(a.BudgetBytes), a.Bound, a.Strategy, strategyName(best),
		ratio(measured/t.entrants[best].seconds.Median(), 1, 1.1), 1000*a.PredictedSeconds, 1000*measured, ratio(a.PredictedSeconds/measured, 1/factor, factor))
}

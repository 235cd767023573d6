// Package stopwatch times work in the one way that ceilings, benchmarks and tuning share.
package stopwatch

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// Watch says how long to measure. The zero value times a single run.
type Watch struct {
	// WarmUp is spent on the work after its first run. A card that idles while a kernel compiles lowers its clocks.
	WarmUp time.Duration
	// Run is the least that one run of a program should take, so that submitting it does not count.
	Run time.Duration
	// Samples are taken until there are so many, or there are a few and Patience is spent.
	Samples  int
	Patience time.Duration
}

// For returns the watch that suits a device.
func For(device vk.Info) Watch {
	if device.Type == vk.Software {
		return Watch{Run: 10 * time.Millisecond, Samples: 9, Patience: 300 * time.Millisecond}
	}
	return Watch{WarmUp: 500 * time.Millisecond, Run: 10 * time.Millisecond, Samples: 9, Patience: time.Second}
}

// ForLatency returns the watch for short work whose submission is to count, and so is never repeated within a run.
func (w Watch) ForLatency() Watch {
	w.Run, w.Samples = 0, 8*w.Samples
	return w
}

// Samples are the seconds that the same work took, in rising order.
type Samples []float64

// Quantile is the least sample at 0, and the greatest at 1.
func (s Samples) Quantile(q float64) float64 { return s[int(q*float64(len(s)-1)+0.5)] }

// Median is the figure to report for a kernel.
func (s Samples) Median() float64 { return s.Quantile(0.5) }

// Best is the figure to report for a ceiling.
func (s Samples) Best() float64 { return s[0] }

// Time measures work, whose first run may compile and upload.
func (w Watch) Time(ctx context.Context, work func() error) (Samples, error) {
	const fewSamples = 3
	first, err := once(ctx, work)
	if err != nil || w.Samples == 0 {
		return Samples{first.Seconds()}, err
	}
	for start := clock.Now(); clock.Since(start) < w.WarmUp; {
		if _, err := once(ctx, work); err != nil {
			return nil, err
		}
	}
	var samples Samples
	for start := clock.Now(); len(samples) < w.Samples && (len(samples) < fewSamples || clock.Since(start) < w.Patience); {
		took, err := once(ctx, work)
		if err != nil {
			return nil, err
		}
		samples = append(samples, took.Seconds())
	}
	slices.Sort(samples)
	return samples, nil
}

func once(ctx context.Context, work func() error) (time.Duration, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	start := clock.Now()
	err := work()
	return max(clock.Since(start), 1), err
}

// Program measures one unit of work. Body records n units, and n grows, up to most, until a run is long enough.
func (w Watch) Program(ctx context.Context, rt *pipeline.Runtime, most int, body func(r *pipeline.Recorder, n int)) (Samples, error) {
	return w.grow(ctx, most, func(n int) (*pipeline.Program, int, error) {
		program, err := rt.Record(repeating(1, func(r *pipeline.Recorder) { body(r, n) }))
		return program, 1, err
	})
}

// Repeated measures what body records, with each repetition starting when the last has ended. They share
// a program if their accesses order them so. Otherwise they would overlap, and each is a run of its own in a queue.
func (w Watch) Repeated(ctx context.Context, rt *pipeline.Runtime, body func(*pipeline.Recorder)) (Samples, error) {
	const mostRepetitions = 200
	var levelsOfOne int
	return w.grow(ctx, mostRepetitions, func(n int) (*pipeline.Program, int, error) {
		program, err := rt.Record(repeating(n, body))
		if err != nil {
			return nil, 0, err
		}
		plan, err := program.Plan()
		levels := plan.Barriers + plan.Submissions
		if n == 1 {
			levelsOfOne = levels
		}
		if err == nil && levels >= n*levelsOfOne {
			return program, 1, nil
		}
		if err := program.Close(); err != nil {
			return nil, 0, err
		}
		program, err = rt.Record(repeating(1, body)) // if planning failed, a run of this says why
		return program, n, err
	})
}

// repeating keeps fusion from merging the repetitions, or dropping what they compute.
func repeating(n int, body func(*pipeline.Recorder)) func(*pipeline.Recorder) {
	return func(r *pipeline.Recorder) {
		(*record.Recorder)(r).KeepResults()
		for range n {
			body(r)
			(*record.Recorder)(r).Separate()
		}
	}
}

// grow asks prepare for a program, and how many runs of it make n units of work, until those take long enough.
func (w Watch) grow(ctx context.Context, most int, prepare func(n int) (program *pipeline.Program, runs int, err error)) (Samples, error) {
	for n := 1; ; {
		program, runs, err := prepare(n)
		if err != nil {
			return nil, err
		}
		run := func() error {
			for range runs - 1 {
				if _, err := program.Start(ctx); err != nil {
					return err
				}
			}
			return program.Run(ctx)
		}
		var samples Samples
		growth := 1
		if w.Run > 0 && n < most {
			if samples, err = (Watch{Samples: 2}).Time(ctx, run); err == nil {
				growth = int(2 * w.Run.Seconds() / samples.Best())
			}
		}
		if err == nil && growth <= 1 {
			samples, err = w.Time(ctx, run)
		}
		if err = errors.Join(err, program.Close()); err != nil {
			return nil, err
		}
		if growth <= 1 {
			for i := range samples {
				samples[i] /= float64(n)
			}
			return samples, nil
		}
		n = int(min(int64(n)*int64(growth), int64(most)))
	}
}

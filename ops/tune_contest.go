package ops

import (
	"context"
	"math"
	"slices"

	"github.com/x448/float16"

	"github.com/scoria-gpu/scoria/internal/stopwatch"
	"github.com/scoria-gpu/scoria/internal/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// contest is the kernels of one class on one problem.
type contest struct {
	*Tuner
	problem Problem
	choice  choice
	dtype   DType
	output  *memory.Buffer
}

func (t *Tuner) newContest(p Problem, c choice, result Tensor) (contest, error) {
	output, err := t.device.Memory().NewBuffer(result.Range().Size, memory.BufferOptions{Label: "tuning result"})
	return contest{t, p, c, result.dtype, output}, err
}

// hold times all kernels, and then the fastest against the default again, so that one lucky timing wins nothing.
func (c contest) hold(ctx context.Context) (Tuning, error) {
	usual := c.choice.taken.String()
	want, got := make([]byte, c.output.Size()), make([]byte, c.output.Size())
	standard, err := c.try(ctx, usual, want)
	if err != nil {
		return Tuning{}, err
	}
	tuning := Tuning{Family: string(c.choice.family), Class: c.choice.class, Default: Timing{usual, standard.Median()}, Tried: len(c.choice.able)}
	tuning.Winner = tuning.Default
	fastest, best := usual, standard
	for _, v := range c.choice.able {
		if v.String() == usual {
			continue
		}
		samples, err := c.try(ctx, v.String(), got)
		switch {
		case err != nil:
			return tuning, err
		case !agree(c.dtype, got, want, c.problem.tolerance(c.dtype)):
			tuning.Rejected = append(tuning.Rejected, v.String())
		case samples.Median() < best.Median():
			fastest, best = v.String(), samples
		}
	}
	if !beats(best, standard) {
		return tuning, nil
	}
	if standard, err = c.try(ctx, usual, got); err != nil {
		return tuning, err
	}
	if best, err = c.try(ctx, fastest, got); err == nil && beats(best, standard) {
		tuning.Default.Seconds, tuning.Winner = standard.Median(), Timing{fastest, best.Median()}
	}
	return tuning, err
}

// beats asks that a kernel's slower runs be clearly faster than the other's faster ones.
func beats(challenger, standard stopwatch.Samples) bool {
	const margin = 0.97
	return challenger.Quantile(0.75) < margin*standard.Quantile(0.25)
}

// try times one kernel and reads its result.
func (c contest) try(ctx context.Context, kernel string, result []byte) (stopwatch.Samples, error) {
	for i := range result {
		result[i] = 0xff // NaN, so that a kernel cannot pass with what the last one wrote
	}
	if err := c.output.Write(ctx, 0, result); err != nil {
		return nil, err
	}
	c.device.Runtime().Choose(c.choice.key(), kernel)
	samples, err := c.time(ctx, kernel, func(r *pipeline.Recorder) { r.Copy(c.output, Contiguous(r, c.problem.Record(r))) })
	if err != nil {
		return nil, err
	}
	return samples, c.output.Read(ctx, 0, result)
}

// agree compares two results, within a part of the largest finite value.
func agree(dtype DType, got, want []byte, tolerance float64) bool {
	if equal := slices.Equal(got, want); equal || dtype == I32 || dtype == U32 {
		return equal
	}
	at := func(bytes []byte, i int) float64 {
		switch dtype {
		case F16:
			return float64(float16.Frombits(units.Cast[uint16](bytes)[i]).Float32())
		case BF16:
			return float64(math.Float32frombits(uint32(units.Cast[uint16](bytes)[i]) << 16))
		}
		return float64(units.Cast[float32](bytes)[i])
	}
	var largest, furthest float64
	for i := range len(want) / int(dtype.bytes()) {
		g, w := at(got, i), at(want, i)
		if math.Abs(w) < math.Inf(1) {
			largest = max(largest, math.Abs(w))
		}
		if g != w && (!math.IsNaN(g) || !math.IsNaN(w)) {
			furthest = max(furthest, math.Abs(g-w))
		}
	}
	return furthest <= tolerance*largest
}

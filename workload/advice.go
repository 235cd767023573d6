package workload

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Budget is the room that advice is for.
type Budget struct {
	// Bytes is the device memory that the work may take, such as [Candidate.FreeBytes].
	Bytes int64
	// SampleBytes, if not zero, asks for a batch size, which MaxBatch may bound: see [BatchSize].
	SampleBytes, MaxBatch int64
}

// Advice is how to run some work, and what to expect.
type Advice struct {
	Strategy memory.Strategy `json:"strategy"`
	// Preparation is for the options of a function or a model.
	Preparation pipeline.Preparation `json:"preparation"`
	Bound       Bound                `json:"bound"`
	// BatchSize is nil if no sample size was given, or if no sample fits, which a reason then says.
	BatchSize *int64 `json:"batch_size"`
	// Fits says that all of the work stays on the device.
	Fits bool `json:"fits"`

	// PredictedSeconds is one run, with the kernels compiled and what stays on the device already there.
	// LoadSeconds brings that there, once.
	PredictedSeconds float64 `json:"predicted_seconds"`
	LoadSeconds      float64 `json:"load_seconds"`
	// CPUSeconds is a run in plain Go on all cores. SpeedUp is that over the prediction: below 1, the CPU wins.
	CPUSeconds float64 `json:"cpu_seconds"`
	SpeedUp    float64 `json:"speed_up"`

	// UseF16 and Quantize say that half precision, and quantised weights, would save much of the time.
	UseF16   bool `json:"use_f16"`
	Quantize bool `json:"quantize"`

	BudgetBytes int64        `json:"budget_bytes"`
	Hints       memory.Hints `json:"hints"`
	// Reasons are a sentence for each of the above.
	Reasons []string `json:"reasons"`
}

// Options returns the strategy, the budget and the hints, for [scoria.Open].
func (a Advice) Options() []scoria.Option {
	return []scoria.Option{scoria.WithStrategy(a.Strategy), scoria.WithBudget(a.BudgetBytes), scoria.WithHints(a.Hints)}
}

// Advise depends on its arguments alone, and touches no device.
func Advise(p Profile, c Ceilings, b Budget) (Advice, error) {
	if err := cmp.Or(p.Check(), c.check()); err != nil {
		return Advice{}, err
	}
	if b.Bytes <= 0 {
		return Advice{}, fmt.Errorf("workload: the budget is %d bytes, and must be above zero", b.Bytes)
	}
	b.Bytes = min(b.Bytes, mostBytes)
	a := adviser{Advice: Advice{BudgetBytes: b.Bytes}, profile: p, ceilings: c, need: p.peakBytes()}
	if err := a.chooseBatch(b); err != nil {
		return Advice{}, err
	}
	resident := a.chooseStrategy()
	a.choosePreparation()
	a.predict(resident)
	a.compareWithCPU()
	a.choosePrecision()
	return a.Advice, nil
}

// adviser fills in advice part by part.
type adviser struct {
	Advice
	profile  Profile
	ceilings Ceilings
	// need is the larger of the peak and the batch.
	need           int64
	sampleTooLarge bool
	costs          costs
}

func (a *adviser) because(format string, args ...any) {
	a.Reasons = append(a.Reasons, fmt.Sprintf(format, args...))
}

func (a *adviser) chooseBatch(b Budget) error {
	if b.SampleBytes == 0 {
		return nil
	}
	batch, err := BatchSize(b.SampleBytes, b.Bytes, b.MaxBatch)
	if a.sampleTooLarge = errors.Is(err, ErrNoSampleFits); a.sampleTooLarge {
		a.because("There is no batch size, because %v.", err)
		return nil
	} else if err != nil {
		return err
	}
	a.BatchSize, a.need = &batch, max(a.need, batch*b.SampleBytes)
	limit := "80% of the budget"
	if b.MaxBatch > 0 && batch > b.MaxBatch/2 {
		limit = fmt.Sprint("the limit of ", b.MaxBatch)
	}
	a.because("A batch of %d takes %s, and is the largest power of two within %s.", batch, units.Format(batch*b.SampleBytes), limit)
	return nil
}

func (a *adviser) choosePreparation() {
	if a.Strategy == memory.Pool(a.Strategy.Size()) {
		a.Preparation = pipeline.Startup
		a.because("Prepare at start-up, because a pool allows no later capture, and recording would take longer than a run.")
		return
	}
	a.Preparation = pipeline.OnDemand
	a.because("Prepare on demand, because start-up would run every shape to check it, whether or not that is ever needed.")
}

func (a *adviser) predict(resident int64) {
	p, c := a.profile, a.ceilings
	a.costs = costsOf(p, c, resident)
	a.Bound, a.PredictedSeconds, a.LoadSeconds = a.costs.bound(), a.costs.seconds(c), float64(resident)/c.OrdinaryUpload
	cause := map[Bound]string{
		Compute:   fmt.Sprintf("compute: %s of arithmetic", units.FormatSI(p.FLOPs(), "FLOP")),
		Bandwidth: fmt.Sprintf("bandwidth: %s of reads and writes", units.Format(int64(p.Bytes()))),
		Launches:  fmt.Sprintf("launches: a submission and %s", p.operations()),
		Link:      fmt.Sprintf("the link: %s of transfers", units.Format(int64(a.costs[Link]*c.OrdinaryUpload))),
	}
	a.because("The work is bound by %s, for %s of a run's %s.", cause[a.Bound], units.FormatSeconds(a.costs[a.Bound]), units.FormatSeconds(a.PredictedSeconds))
}

func (a *adviser) compareWithCPU() {
	a.CPUSeconds = cpuSeconds(a.profile, a.ceilings)
	a.SpeedUp = a.CPUSeconds / a.PredictedSeconds
	cpu, saved := units.FormatSeconds(a.CPUSeconds), a.CPUSeconds-a.PredictedSeconds
	switch {
	case saved <= 0:
		a.because("The CPU wins: plain Go would take about %s.", cpu)
	case a.LoadSeconds > saved:
		a.because("The device is %.1f times as fast as plain Go (%s), but loading the data takes %s, so the CPU wins unless it serves %.0f runs or more.",
			a.SpeedUp, cpu, units.FormatSeconds(a.LoadSeconds), a.LoadSeconds/saved+0.5)
	default:
		a.because("The device is %.1f times as fast as plain Go (%s), and wins from the first run.", a.SpeedUp, cpu)
	}
}

func (a *adviser) choosePrecision() {
	const worthwhile = 1.5
	matrices := a.ceilings.F16 / a.ceilings.F32
	switch {
	case a.Bound == Launches:
		a.because("Lower precision would not help: fuse the operations, or give each more data.")
	case a.Bound == Compute && matrices >= worthwhile:
		a.UseF16 = true
		a.because("Use f16 for products, since this device's matrix units peak at %.1f times its f32 rate.", matrices)
	case a.Bound == Compute:
		a.because("Keep f32, because this device computes f16 products little or no faster.")
	default:
		a.UseF16, a.Quantize = true, true
		a.because("Time goes with bytes here, so store f32 data as f16, which halves them, and weights as Q8_0 or Q4_K, which leave a quarter or a seventh.")
	}
}

package benchmark

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/vk"
	"github.com/scoria-gpu/scoria/workload"
)

// Report is the JSON of scoria bench.
type Report struct {
	Device   vk.Info           `json:"device_info"`
	Ceilings workload.Ceilings `json:"ceilings,omitzero"`
	Cases    []Result          `json:"cases"`
}

// NewReport measures a device's ceilings.
func NewReport(ctx context.Context, device *scoria.Device) (Report, error) {
	ceilings, err := workload.MeasureCeilings(ctx, device)
	return Report{Device: device.Info(), Ceilings: ceilings}, err
}

// Problem says enough for another library to do the same work. Sums are always f32.
type Problem struct {
	Name      string         `json:"name"`
	Family    string         `json:"family"`
	Operation string         `json:"operation"`
	Shape     map[string]int `json:"shape"`
	// Type is that of the main operand, and Rounding what the f32 ones may be rounded to.
	Type     string  `json:"type"`
	Rounding string  `json:"rounding,omitempty"`
	Inputs   []Array `json:"inputs,omitempty"`
	Output   *Array  `json:"output,omitempty"`
	// WeightBytes is the size of a model.
	WeightBytes int64 `json:"weight_bytes,omitempty"`
	// Size is the shape for people.
	Size string `json:"size"`
}

// Array is the type and shape of an operand, which is row-major.
type Array struct {
	Type  string `json:"type"`
	Shape []int  `json:"shape"`
}

// Bound is the ceiling that a case would meet first.
type Bound string

// The bounds. A rate is in operations a second under Compute, steps a second under Latency, and otherwise bytes a second.
const (
	Compute   Bound = "compute"
	Bandwidth Bound = "bandwidth"
	Link      Bound = "link"
	Latency   Bound = "latency"
	// Tokens marks a model, whose rate is in tokens a second and has no share.
	Tokens Bound = "tokens"
)

// Result is a timed case.
type Result struct {
	Problem
	Seconds float64 `json:"seconds,omitempty"`
	Bound   Bound   `json:"bound,omitempty"`
	Rate    float64 `json:"rate,omitempty"`
	// Share is the rate over the ceiling. It can pass 1 if the operands stay in a cache.
	Share float64 `json:"share,omitempty"`
	Error string  `json:"error,omitempty"`
}

func (c Case) problem(s scale) Problem {
	p := Problem{Name: c.Name, Family: c.Family, Operation: c.operation.name, Shape: map[string]int{}, Type: c.dtype.String(), Rounding: string(c.rounding)}
	var parts []string
	for i, axis := range strings.Fields(c.operation.axes) {
		p.Shape[axis] = c.sizes[s][i]
		parts = append(parts, fmt.Sprint(c.sizes[s][i]))
	}
	p.Size = strings.Join(parts, "×")
	t := c.task(s)
	for _, in := range t.inputs {
		p.Inputs = append(p.Inputs, Array{in.dtype.String(), in.shape})
	}
	if t.output.shape != nil {
		p.Output = &Array{t.output.dtype.String(), t.output.shape}
	}
	return p
}

func (r *Result) judge(t task, seconds float64, c workload.Ceilings) {
	peak, bytes := c.F32, float64(t.traffic())
	if t.inF16 {
		peak = max(peak, c.F16)
	}
	var amount, ceiling float64
	switch {
	case t.steps > 0:
		r.Bound, amount = Latency, float64(t.steps)
		ceiling = amount / (c.Submit + (amount-1)*c.Barrier)
	case t.crossesLink:
		r.Bound, amount, ceiling = Link, bytes, c.Upload
	case t.flops/peak > bytes/c.Bandwidth:
		r.Bound, amount, ceiling = Compute, t.flops, peak
	default:
		r.Bound, amount, ceiling = Bandwidth, bytes, c.Bandwidth
	}
	r.Seconds, r.Rate, r.Share = seconds, amount/seconds, amount/seconds/ceiling
}

// Describe prints a rate under the bound.
func (b Bound) Describe(rate float64) string {
	switch b {
	case Latency:
		return Duration(1/rate) + " a step"
	case Tokens:
		return strconv.FormatFloat(rate, 'f', min(max(2-int(math.Log10(rate)), 0), 2), 64) + " tokens/s"
	case Compute:
		return units.FormatSI(rate, "FLOP/s")
	}
	return units.FormatSI(rate, "B/s")
}

// Duration prints seconds to three digits.
func Duration(seconds float64) string { return units.FormatSI(seconds, "s") }

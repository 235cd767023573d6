package workload

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Profile describes one run of some work. [Profile.Bytes] and [Profile.FLOPs] follow from it.
type Profile struct {
	// OperationCount is the steps of the run: dispatches and copies, each taken to wait for the last.
	OperationCount int64 `json:"operation_count"`
	// AvgTensorSize counts f32 elements. The average operation reads two such tensors and writes one.
	// For other types or numbers of operands, it is the bytes of the average operation divided by 12.
	AvgTensorSize int64 `json:"avg_tensor_size"`
	// PeakMemoryMB is the device memory that holds all the data and temporaries at once, in units of 2^20 bytes.
	PeakMemoryMB float64 `json:"peak_memory_mb"`
	// ComputeIntensity is the floating-point operations for each byte read or written. A multiply-add is two.
	ComputeIntensity float64 `json:"compute_intensity"`
}

const (
	tensorsInOperation = 3
	bytesForElement    = 4 * tensorsInOperation
	// These are far above any machine, and keep every size within an int64 and every time finite.
	mostBytes, mostFLOPs = 1 << 62, 1e30
)

// ProfileOf turns the summary of a recording into a profile: see [pipeline.Runtime.Summarize].
// The tensor size is rounded up to a whole element. The steps, operations and peak are exact.
func ProfileOf(s pipeline.Summary) (Profile, error) {
	if min(s.Steps, s.Bytes, s.Work, s.PeakBytes) < 0 || max(s.Steps, s.Bytes, s.Work, s.PeakBytes) > mostBytes {
		return Profile{}, fmt.Errorf("workload: the summary %+v is negative or overflows", s)
	}
	p := Profile{OperationCount: s.Steps, PeakMemoryMB: float64(s.PeakBytes) / units.MiB}
	if s.Steps > 0 && s.Bytes > 0 {
		p.AvgTensorSize = units.DivideUp(units.DivideUp(s.Bytes, bytesForElement), s.Steps)
		p.ComputeIntensity = float64(s.Work) / p.Bytes()
	}
	return p, p.Check()
}

// Bytes returns what a run reads and writes in device memory.
func (p Profile) Bytes() float64 {
	return float64(p.OperationCount) * float64(p.AvgTensorSize) * bytesForElement
}

// FLOPs returns the floating-point operations of a run.
func (p Profile) FLOPs() float64 { return p.Bytes() * p.ComputeIntensity }

func (p Profile) peakBytes() int64 { return int64(math.Ceil(p.PeakMemoryMB * units.MiB)) }

// Check refuses values that are negative, not numbers, or overflow.
func (p Profile) Check() error {
	inRange := func(name string, value, most float64) error {
		if value >= 0 && value <= most {
			return nil
		}
		return fmt.Errorf("workload: %s is %g, and must be from 0 to %.2g", name, value, most)
	}
	return cmp.Or(
		inRange("operation_count", float64(p.OperationCount), mostBytes),
		inRange("avg_tensor_size", float64(p.AvgTensorSize), mostBytes/bytesForElement),
		inRange("peak_memory_mb", p.PeakMemoryMB, mostBytes/units.MiB),
		inRange("compute_intensity", p.ComputeIntensity, mostFLOPs),
		inRange("operation_count × avg_tensor_size", p.Bytes()/bytesForElement, mostBytes/bytesForElement),
		inRange("the number of floating-point operations", p.FLOPs(), mostFLOPs),
	)
}

// UnmarshalJSON needs all four fields, so that a misspelt one cannot pass for zero, and checks them.
func (p *Profile) UnmarshalJSON(data []byte) error {
	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &fields) != nil {
		return fmt.Errorf("workload: a profile is a JSON object, not %.40s", data)
	}
	const wholeNumber = "a whole number below 2^63"
	var read Profile
	for _, f := range []struct {
		name, kind string
		value      any
	}{
		{"operation_count", wholeNumber, (*count)(&read.OperationCount)}, {"avg_tensor_size", wholeNumber, (*count)(&read.AvgTensorSize)},
		{"peak_memory_mb", "a finite number", &read.PeakMemoryMB}, {"compute_intensity", "a finite number", &read.ComputeIntensity},
	} {
		if text := fields[f.name]; text == nil {
			return fmt.Errorf("workload: the profile has no %s", f.name)
		} else if string(text) == "null" || json.Unmarshal(text, f.value) != nil {
			return fmt.Errorf("workload: %s is %.40s, and must be %s", f.name, text, f.kind)
		}
	}
	if err := read.Check(); err != nil {
		return err
	}
	*p = read
	return nil
}

// count also reads 200.0 and 2e2, as Python and spreadsheets write them.
type count int64

func (c *count) UnmarshalJSON(data []byte) error {
	err := json.Unmarshal(data, (*int64)(c))
	var value float64
	if err != nil && json.Unmarshal(data, &value) == nil && value == math.Trunc(value) && math.Abs(value) < 1<<63 {
		*c, err = count(value), nil
	}
	return err
}

// String describes the profile in a line.
func (p Profile) String() string {
	return fmt.Sprintf("%s on tensors of %d elements, peak %s, %.3g FLOPs a byte",
		p.operations(), p.AvgTensorSize, units.Format(p.peakBytes()), p.ComputeIntensity)
}

func (p Profile) operations() string {
	if p.OperationCount == 1 {
		return "1 operation"
	}
	return fmt.Sprint(p.OperationCount, " operations")
}

package ops

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/x448/float16"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/timing/stopwatch"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// trial runs a problem for the catalog's contests.
type trial struct {
	*Tuner
	problem Problem
	// result has the type and shape of the problem's, once the choices are known.
	result Tensor
}

// errObserved ends a recording before it is planned.
var errObserved = errors.New("observed")

func (t *trial) choices() (choices []catalog.Choice, err error) {
	_, err = t.device.Record(func(r *pipeline.Recorder) {
		choices = catalog.Observe(r, func() {
			t.result = Contiguous(r, t.problem.Record(r))
			recorderOf(r).KeepResults()
			recorderOf(r).Fuse()
		})
		r.Fail(errObserved)
	})
	if errors.Is(err, errObserved) {
		err = nil
	}
	return choices, err
}

// run times one kernel and reads its result.
func (t *trial) run(ctx context.Context, kernel string) (samples stopwatch.Samples, result []byte, err error) {
	output, err := t.device.Memory().NewBuffer(t.result.Range().Size, memory.BufferOptions{Label: "tuning result"})
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, output.Close()) }()
	result = slices.Repeat([]byte{0xff}, int(output.Size())) // NaN, so that a kernel cannot pass by writing nothing
	if err := output.Write(ctx, 0, result); err != nil {
		return nil, nil, err
	}
	samples, err = t.time(ctx, kernel, func(r *pipeline.Recorder) { r.Copy(output, Contiguous(r, t.problem.Record(r))) })
	if err != nil {
		return nil, nil, err
	}
	return samples, result, output.Read(ctx, 0, result)
}

func (t *trial) agree(got, want []byte) bool {
	dtype := t.result.dtype
	return agree(dtype, got, want, cmp.Or(t.problem.Tolerance, map[DType]float64{F64: 1e-12, F32: 1e-4, F16: 0x1p-9, BF16: 0x1p-6}[dtype]))
}

// agree compares two results, within a part of the largest finite value.
func agree(dtype DType, got, want []byte, tolerance float64) bool {
	if equal := slices.Equal(got, want); equal || !dtype.row().IsFloat() {
		return equal
	}
	at := func(bytes []byte, i int) float64 {
		switch dtype {
		case F16:
			return float64(float16.Frombits(units.Cast[uint16](bytes)[i]).Float32())
		case F64:
			return units.Cast[float64](bytes)[i]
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

package tests

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
)

// attempt is an operation that may fail halfway, and the bytes that it may then have changed.
type attempt struct {
	do      func(context.Context) error
	changes []modelView
}

// fail breaks off an operation at some driver call, by an error or by cancelling it. No other bytes may suffer.
func (m *model) fail(t *rapid.T) {
	if m.rig.Layer == nil {
		t.Skip("the native layout cannot fail")
	}
	a := m.drawAttempt(t)
	result := rapid.SampledFrom([]vulkan.Result{vulkan.ErrorOutOfDeviceMemory, vulkan.ErrorOutOfHostMemory, vulkan.Success}).Draw(t, "result")
	first, count := rapid.Int64Range(1, 60).Draw(t, "first failed call"), rapid.Int64Range(1, 4).Draw(t, "failed calls")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var calls atomic.Int64
	m.rig.Layer.FailCalls(func(call string) vulkan.Result {
		if call == "vkGetSemaphoreCounterValue" { // how often it is polled depends on timing
			return vulkan.Success
		}
		if n := calls.Add(1); n < first || n >= first+count {
			return vulkan.Success
		}
		if result == vulkan.Success {
			cancel()
		}
		return result
	})
	_ = a.do(ctx) // any outcome is allowed
	m.rig.Layer.FailCalls(nil)
	if m.rig.Stats().Budget < m.budget { // a refusal has lowered it
		require.NoError(t, m.rig.Memory().SetBudget(t.Context(), m.budget))
	}
	for _, v := range a.changes {
		require.NoError(t, v.buffer.Read(t.Context(), v.offset, v.bytes()))
	}
}

func (m *model) drawAttempt(t *rapid.T) (a attempt) {
	manager := m.rig.Memory()
	switch rapid.SampledFrom([]string{"run", "copy", "write", "read", "allocate", "budget", "strategy"}).Draw(t, "attempt") {
	case "run":
		p := m.drawProgram(t, 4)
		for _, s := range p.steps {
			if !s.dst.buffer.IsPlaceholder() {
				a.changes = append(a.changes, s.dst)
			}
			s.src.buffer.sealed = s.src.buffer.Usage() == memory.Weights
		}
		program, err := m.rig.Record(p.body)
		require.NoError(t, err)
		a.do = func(ctx context.Context) error {
			defer func() { require.NoError(t, program.Close()) }()
			return program.Run(ctx, p.args(1)...)
		}
	case "copy":
		dst, src := m.drawCopy(t)
		a.changes, a.do = []modelView{dst}, func(ctx context.Context) error { return memory.Copy(ctx, dst, src) }
	case "write":
		v := drawView(t, m.pick(t, hostWritable), 1, 1)
		a.changes, a.do = []modelView{v}, func(ctx context.Context) error { return v.buffer.Write(ctx, v.offset, make([]byte, v.size)) }
	case "read":
		v := drawView(t, m.pick(t, anyBuffer), 1, 1)
		a.do = func(ctx context.Context) error { return v.buffer.Read(ctx, v.offset, make([]byte, v.size)) }
	case "allocate":
		options := memory.BufferOptions{Usage: rapid.SampledFrom([]memory.Usage{memory.State, memory.Transfer}).Draw(t, "usage")}
		size := max(m.budget-m.deviceBytes(), 0)
		a.do = func(context.Context) error {
			b, err := manager.NewBuffer(size, options)
			if err != nil {
				return err
			}
			return b.Close()
		}
	case "budget":
		budget := drawBudget(t)
		a.do = func(ctx context.Context) error {
			err := manager.SetBudget(ctx, budget)
			if err == nil {
				m.budget = budget
			}
			return err
		}
	case "strategy":
		next := rapid.SampledFrom(testrig.Strategies(modelBudget)).Draw(t, "strategy")
		a.do = func(ctx context.Context) error {
			err := manager.SetStrategy(ctx, next)
			m.spills = slices.Contains(testrig.Spilling(), manager.Strategy())
			return err
		}
	}
	return a
}

package tests

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/internal/testing/soak"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// Each half of a buffer is a register: every call leaves all of its words equal, so a call that is not whole shows at once.
const (
	registerBuffers, registerSide = 3, 96
	registerBytes                 = 4 * registerSide * registerSide
	callers                       = 5
)

type registers [2 * registerBuffers]uint32

// effect gives the registers after a call, or false if it could not have seen what it did.
type effect func(registers) (registers, bool)

// call is what happened. A cancelled run may or may not have.
type call struct {
	name     string
	effect   effect
	optional bool
}

var registerModel = (&porcupine.NondeterministicModel{
	Init: func() []any { return []any{registers{}} },
	Step: func(state, input, _ any) (next []any) {
		c := input.(call)
		if after, possible := c.effect(state.(registers)); possible {
			next = append(next, after)
		}
		if c.optional {
			next = append(next, state)
		}
		return next
	},
}).ToModel()

// span is one half of a buffer, or both.
type span struct{ first, count int }

func (s span) of(all *registers) []uint32 { return all[s.first:][:s.count] }

func (s span) change(to func(i int, old registers) uint32) effect {
	return func(old registers) (registers, bool) {
		next := old
		for i := range s.count {
			next[s.first+i] = to(i, old)
		}
		return next, true
	}
}

type caller struct {
	*testrig.Rig
	*rand.Rand
	buffers  []*memory.Buffer
	programs []*pipeline.Program // one for each buffer, which all callers share
	addend   pipeline.Binding[uint32]
}

func (c caller) drawSpan() span {
	if c.IntN(2) == 0 {
		return span{2 * c.IntN(registerBuffers), 2}
	}
	return span{c.IntN(2 * registerBuffers), 1}
}

// drawPair returns halves that differ.
func (c caller) drawPair() (dst, src span) {
	first := c.IntN(2 * registerBuffers)
	return span{first, 1}, span{(first + 1 + c.IntN(2*registerBuffers-1)) % (2 * registerBuffers), 1}
}

func (c caller) view(s span) memory.Range {
	return c.buffers[s.first/2].Range().Section(int64(s.first%2)*registerBytes, int64(s.count)*registerBytes)
}

// saw is the effect of a read.
func (s span) saw(bytes []byte) (effect, error) {
	var seen []uint32
	for words := range slices.Chunk(units.Cast[uint32](bytes), registerBytes/4) {
		if seen = append(seen, words[0]); slices.Min(words) != slices.Max(words) {
			return nil, fmt.Errorf("register %d is torn: it has %d and %d", s.first+len(seen)-1, slices.Min(words), slices.Max(words))
		}
	}
	return func(now registers) (registers, bool) { return now, slices.Equal(s.of(&now), seen) }, nil
}

// registerCalls return a nil effect if they have none. To add one, list it here.
var registerCalls = map[string]func(c caller, ctx context.Context) (effect, error){
	"write": func(c caller, ctx context.Context) (effect, error) {
		s, word := c.drawSpan(), c.Uint32()
		v := c.view(s)
		return s.change(func(int, registers) uint32 { return word }), v.Buffer.Write(ctx, v.Offset, units.Cast[byte](filled(v.Size, word)))
	},
	"read": func(c caller, ctx context.Context) (effect, error) { return c.read(ctx, c.drawSpan()) },
	"view": func(c caller, ctx context.Context) (saw effect, err error) {
		s := span{2 * c.IntN(registerBuffers), 2}
		err = c.view(s).Buffer.View(ctx, memory.ReadOnly, func(bytes []byte) (err error) { saw, err = s.saw(bytes); return err })
		return saw, err
	},
	"edit": func(c caller, ctx context.Context) (effect, error) {
		s := span{2 * c.IntN(registerBuffers), 2}
		return s.change(func(i int, old registers) uint32 { return 5*old[s.first+i] + 1 }), c.view(s).Buffer.View(ctx, memory.ReadWrite, func(bytes []byte) error {
			testkernels.MixParams{Keep: 5, Add: 1}.Apply([]uint32{0}, units.Cast[uint32](bytes))
			return nil
		})
	},
	"copy": func(c caller, ctx context.Context) (effect, error) {
		dst, src := c.drawPair()
		return dst.change(func(_ int, old registers) uint32 { return old[src.first] }), memory.Copy(ctx, c.view(dst), c.view(src))
	},
	"tiles": func(c caller, ctx context.Context) (effect, error) {
		dst, src := c.drawPair()
		square := func(s span) ops.Tensor { return ops.NewTensor(c.view(s), ops.U32, registerSide, registerSide) }
		return dst.change(func(_ int, old registers) uint32 { return old[dst.first] + old[src.first] }),
			c.Do(ctx, func(r *pipeline.Recorder) { ops.Add(r, square(dst), square(src).T()).Into(r, square(dst)) })
	},
	"replay": func(c caller, ctx context.Context) (effect, error) {
		return c.replay(func(p *pipeline.Program, addend pipeline.Arg) error { return p.Run(ctx, addend) })
	},
	"start": func(c caller, ctx context.Context) (effect, error) {
		return c.replay(func(p *pipeline.Program, addend pipeline.Arg) error { return testrig.Started(p.Start(ctx, addend)) })
	},
	"give up": func(c caller, ctx context.Context) (effect, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Duration(c.IntN(5000))*time.Microsecond)
		defer cancel()
		return c.replay(func(p *pipeline.Program, addend pipeline.Arg) error { return p.Run(ctx, addend) })
	},
	"wait": func(c caller, ctx context.Context) (effect, error) { return nil, c.view(c.drawSpan()).Buffer.Wait(ctx) },
	"trim": func(c caller, ctx context.Context) (effect, error) { return nil, c.Memory().Trim(ctx) },
	"expect": func(c caller, ctx context.Context) (effect, error) {
		return nil, c.Memory().Expect(ctx, memory.Hints{PeakBytes: 4 * registerBytes})
	},
	"budget": func(c caller, ctx context.Context) (effect, error) {
		return nil, c.Memory().SetBudget(ctx, []int64{modelBudget, modelBudget, 7 * registerBytes, 3 * registerBytes, registerBytes}[c.IntN(5)])
	},
	"strategy": func(c caller, ctx context.Context) (effect, error) {
		return nil, c.Memory().SetStrategy(ctx, testrig.Strategies(modelBudget)[c.IntN(5)])
	},
	"a buffer of its own": func(c caller, ctx context.Context) (_ effect, err error) {
		words := testrig.Words(4*(1+c.Int64N(registerBytes/4)), c.IntN(100))
		b, err := scoria.From(c.Device, words)
		if err != nil {
			return nil, err
		}
		return nil, errors.Join(holds(ctx, b.Range().Buffer, words), b.Close())
	},
}

func (c caller) read(ctx context.Context, s span) (effect, error) {
	v := c.view(s)
	bytes := make([]byte, v.Size)
	if err := v.Buffer.Read(ctx, v.Offset, bytes); err != nil {
		return nil, err
	}
	return s.saw(bytes)
}

// recordReplayed triples a buffer by way of a temporary, and adds a value. It has several submissions even when resident.
func (c caller) recordReplayed(b *memory.Buffer) *pipeline.Program {
	return c.Program(func(r *pipeline.Recorder) {
		between := memory.Placeholder(b.Size(), memory.Activations, "")
		testrig.SplitMix(r, testkernels.MixParams{Scale: 2}, b, between)
		testrig.SplitMix(r, addSource, between, b)
		kernel := r.Load(pipeline.Shader{Name: "mix", SPIRV: testkernels.Mix})
		r.SplitRows(int(b.Size()/4), []int64{4}, func(r *pipeline.Recorder, first, count int) {
			r.Dispatch(kernel, pipeline.Items(count).WithWork(1<<40), addSource, c.addend, b.Range().Section(4*int64(first), 4*int64(count)))
		})
	})
}

func (c caller) replay(run func(*pipeline.Program, pipeline.Arg) error) (effect, error) {
	i, addend := c.IntN(registerBuffers), c.Uint32()
	return span{2 * i, 2}.change(func(half int, old registers) uint32 { return 3*old[2*i+half] + addend }), run(c.programs[i], c.addend.With(addend))
}

// isRefusal is true of the errors that change nothing.
func isRefusal(err error) bool {
	if full, ok := errors.AsType[*memory.OutOfMemoryError](err); ok {
		return !slices.Contains(testrig.Spilling(), full.Strategy) && !errors.Is(err, pipeline.ErrPartlyRun)
	}
	return strings.Contains(err.Error(), "View") || strings.Contains(err.Error(), "a pool is reserved")
}

type history struct {
	clock atomic.Int64
	mu    sync.Mutex
	calls []porcupine.Operation
}

func (h *history) note(t *testing.T, who int, name string, do func() (effect, error)) {
	start := h.clock.Add(1)
	effect, err := do()
	end, gaveUp := h.clock.Add(1), errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, pipeline.ErrPartlyRun)
	if err != nil && !gaveUp {
		assert.True(t, isRefusal(err), "%s: %v", name, err)
	} else if effect != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.calls = append(h.calls, porcupine.Operation{ClientId: who, Input: call{name, effect, gaveUp}, Call: start, Return: end})
	}
}

// TestConcurrentHistoriesAreLinearizable holds all buffers together to that, which is more than each alone.
func TestConcurrentHistoriesAreLinearizable(t *testing.T) {
	names := slices.Sorted(maps.Keys(registerCalls))
	for _, layout := range testrig.Layouts() {
		for _, strategy := range testrig.Strategies(modelBudget) {
			t.Run(fmt.Sprint(layout, "/", strategy), func(t *testing.T) {
				first := seed.Of(t)
				for round := range soak.Pick[uint64](1, 10) {
					pinnedLimit := []int64{units.MiB, 64 * units.MiB}[(first+round)%2]
					checkHistory(t, names, first+round, scoriatest.Simulate(t, layout), scoria.WithStrategy(strategy), scoria.WithPinnedLimit(pinnedLimit))
				}
			})
		}
	}
}

func checkHistory(t *testing.T, names []string, seed uint64, options ...scoria.Option) {
	shared := caller{Rig: testrig.Open(t, append(options, scoria.WithBudget(modelBudget))...), addend: pipeline.NewBinding[uint32]("addend")}
	for i := range registerBuffers {
		shared.buffers = append(shared.buffers, shared.New(2*registerBytes, memory.BufferOptions{}))
		shared.programs = append(shared.programs, shared.recordReplayed(shared.buffers[i]))
	}
	var h history
	var all sync.WaitGroup
	for who := range callers {
		all.Go(func() {
			c := shared
			c.Rand = rand.New(rand.NewPCG(seed, uint64(who)))
			// Every caller makes every call, and reads often enough to pin the order down.
			for _, i := range slices.Concat(c.Perm(len(names)), c.Perm(len(names))) {
				for _, name := range []string{names[i], "read"} {
					h.note(t, who, name, func() (effect, error) { return registerCalls[name](c, t.Context()) })
				}
			}
		})
	}
	all.Wait()
	for i := range registerBuffers {
		h.note(t, 0, "read", func() (effect, error) { return shared.read(t.Context(), span{2 * i, 2}) })
	}
	require.Greater(t, len(h.calls), callers*len(names))
	require.True(t, porcupine.CheckOperations(registerModel, h.calls), "the history is not linearizable")
}

func TestTheModelRefusesALostWrite(t *testing.T) {
	s := span{0, 1}
	stale := must(s.saw(make([]byte, registerBytes)))
	assert.False(t, porcupine.CheckOperations(registerModel, []porcupine.Operation{
		{Input: call{effect: s.change(func(int, registers) uint32 { return 1 })}, Call: 1, Return: 2},
		{Input: call{effect: stale}, Call: 3, Return: 4},
	}))
}

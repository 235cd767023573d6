package tests

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/soak"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// modelOperations is all that the model does. To add one, write a method and list it here.
var modelOperations = map[string]func(*model, *rapid.T){
	"allocate": (*model).allocate, "write": (*model).write, "read": (*model).read, "view": (*model).view,
	"copy": (*model).copy, "dispatch": (*model).dispatch, "record": (*model).record, "replay": (*model).replay,
	"trim": (*model).trim, "budget": (*model).changeBudget, "close": (*model).close, "strategy": (*model).changeStrategy,
	"fail": (*model).fail,
}

const (
	modelBudget = units.MiB
	// viewAlignment suits every device, and is also what a buffer's size is rounded to.
	viewAlignment      = 256
	largestUnsplitView = 300_000
)

// TestModel compares random operations with the same on Go slices. For a longer
// search, give -rapid.checks=1000 -rapid.seed=0.
func TestModel(t *testing.T) {
	defaultFlag(t, "rapid.checks", soak.Pick("1", "30"))
	defaultFlag(t, "rapid.steps", "100")
	defaultFlag(t, "rapid.nofailfile", "true")
	layouts := map[string]func(testing.TB) scoria.Option{"non-coherent": simulateNonCoherent, "small allocations": simulateSmallAllocations}
	for _, layout := range scoriatest.Layouts() {
		layouts[string(layout)] = func(t testing.TB) scoria.Option { return scoriatest.Simulate(t, layout) }
	}
	for i, name := range slices.Sorted(maps.Keys(layouts)) {
		layout := layouts[name]
		for j, strategy := range testrig.Strategies(modelBudget) {
			if name != string(scoriatest.Native) && !share.Drivers[(i+j)%len(share.Drivers)].IsCoveredHere() {
				continue
			}
			t.Run(fmt.Sprint(name, "/", strategy), func(t *testing.T) {
				seed.Rapid(t)
				rapid.Check(t, func(rt *rapid.T) {
					tb := caseTB{t, rt}
					// The least limit sends spilled data to ordinary memory, and cuts transfers into pieces.
					pinnedLimit := rapid.SampledFrom([]int64{units.MiB, 64 * units.MiB}).Draw(rt, "pinned limit")
					rig := testrig.Open(tb, layout(tb), scoria.WithStrategy(strategy), scoria.WithBudget(modelBudget), scoria.WithPinnedLimit(pinnedLimit))
					(&model{rig: rig, spills: slices.Contains(testrig.Spilling(), strategy), budget: modelBudget}).run(rt)
				})
			})
		}
	}
}

// defaultFlag sets a flag for one test, unless the command line did.
func defaultFlag(t *testing.T, name, value string) {
	given := false
	flag.Visit(func(f *flag.Flag) { given = given || f.Name == name })
	if f := flag.Lookup(name); !given {
		require.NoError(t, f.Value.Set(value))
		t.Cleanup(func() { require.NoError(t, f.Value.Set(f.DefValue)) })
	}
}

// caseTB ties a device's lifetime and failures to one generated case.
type caseTB struct {
	testing.TB
	t *rapid.T
}

func (c caseTB) Cleanup(f func())                  { c.t.Cleanup(f) }
func (c caseTB) Error(args ...any)                 { c.t.Error(args...) }
func (c caseTB) Errorf(format string, args ...any) { c.t.Errorf(format, args...) }
func (c caseTB) Fatalf(format string, args ...any) { c.t.Fatalf(format, args...) }
func (c caseTB) FailNow()                          { c.t.FailNow() }

func simulateNonCoherent(t testing.TB) scoria.Option {
	layout := simulate.NVIDIA()
	for i := range layout.MemoryTypes {
		layout.MemoryTypes[i].PropertyFlags &^= vulkan.MemoryPropertyHostCoherentBit
	}
	layout.Limits.NonCoherentAtom = 256
	return testrig.Simulate(t, layout)
}

func simulateSmallAllocations(t testing.TB) scoria.Option {
	layout := simulate.NVIDIA()
	layout.Limits.AllocationBytes = 400_000
	return testrig.Simulate(t, layout)
}

type model struct {
	rig      *testrig.Rig
	spills   bool
	budget   int64
	buffers  []*modelBuffer // the open ones
	programs []*modelProgram
}

type modelBuffer struct {
	*memory.Buffer
	bytes          []byte
	closed, sealed bool
}

func newModelBuffer(b *memory.Buffer) *modelBuffer {
	return &modelBuffer{Buffer: b, bytes: units.Cast[byte](make([]uint32, b.Size()/4+1))[:b.Size()]}
}

type modelView struct {
	buffer       *modelBuffer
	offset, size int64
}

func (v modelView) Range() memory.Range { return v.buffer.Range().Section(v.offset, v.size) }
func (v modelView) bytes() []byte       { return v.buffer.bytes[v.offset:][:v.size] }
func (v modelView) words() []uint32     { return units.Cast[uint32](v.bytes()) }

// deviceBytes is what the view takes of the budget.
func (v modelView) deviceBytes() int64 {
	if usage := v.buffer.Usage(); usage == memory.Transfer || usage == memory.Binding {
		return 0
	}
	return units.RoundUp(v.size, viewAlignment)
}

func (m *model) run(t *rapid.T) {
	defer func() {
		for _, p := range m.programs {
			require.NoError(t, p.Close())
		}
		for _, b := range m.buffers {
			require.NoError(t, b.Close())
		}
	}()
	for range 4 {
		m.allocate(t)
	}
	actions := map[string]func(*rapid.T){"": m.checkBudget}
	for name, operation := range modelOperations {
		actions[name] = func(t *rapid.T) { operation(m, t) }
	}
	t.Repeat(actions)
	for _, b := range m.buffers {
		m.compare(t, modelView{b, 0, b.Size()})
	}
}

func (m *model) checkBudget(t *rapid.T) {
	stats := m.rig.Stats()
	require.LessOrEqual(t, stats.ReservedBytes, m.budget)
	require.LessOrEqual(t, stats.LiveBytes, stats.ReservedBytes)
}

// happened checks the result of work whose largest step takes some bytes. A refusal must change nothing.
func (m *model) happened(t *rapid.T, err error, largestStep int64) bool {
	if _, full := errors.AsType[*memory.OutOfMemoryError](err); full && (!m.spills || largestStep > m.budget) {
		return false
	}
	require.NoError(t, err)
	return true
}

func (m *model) compare(t *rapid.T, v modelView) {
	got := slices.Repeat([]byte{0xbd}, int(v.size))
	require.NoError(t, v.buffer.Read(t.Context(), v.offset, got))
	requireSame(t, v.bytes(), got)
}

func requireSame(t *rapid.T, want, got []byte) {
	require.Len(t, got, len(want))
	for i := range want {
		if got[i] != want[i] {
			t.Fatalf("byte %d of %d is %#x, not %#x", i, len(want), got[i], want[i])
		}
	}
}

func (m *model) pick(t *rapid.T, suits func(*modelBuffer) bool) *modelBuffer {
	var suitable []int
	for i, b := range m.buffers {
		if suits(b) {
			suitable = append(suitable, i)
		}
	}
	if len(suitable) == 0 {
		t.Skip("no buffer suits")
	}
	return m.buffers[rapid.SampledFrom(suitable).Draw(t, "buffer")]
}

func anyBuffer(*modelBuffer) bool      { return true }
func hostWritable(b *modelBuffer) bool { return !b.sealed }
func programWritable(b *modelBuffer) bool {
	return b.Usage() != memory.Weights && b.Usage() != memory.Binding
}

// drawView favours large views, which rapid's own bias toward small numbers would not.
func drawView(t *rapid.T, b *modelBuffer, alignment, unit int64) modelView {
	offset := alignment * rapid.Int64Range(0, (b.Size()-unit)/alignment).Draw(t, "offset")
	most := (b.Size() - offset) / unit
	return modelView{b, offset, unit * (most - rapid.Int64Range(0, most-1).Draw(t, "shorter by"))}
}

func (m *model) allocate(t *rapid.T) {
	size := rapid.SampledFrom([]int64{300_000, 100_000, 20_000, 1000, 4, 500_000, 1_500_000}).Draw(t, "size") + rapid.Int64Range(0, 300).Draw(t, "more")
	options := memory.BufferOptions{
		Usage:         rapid.SampledFrom([]memory.Usage{memory.State, memory.Weights, memory.Persistent, memory.Activations, memory.Transfer}).Draw(t, "usage"),
		HostWriteOnly: rapid.Bool().Draw(t, "host write only"),
	}
	var contents []byte
	if options.Usage == memory.Weights && rapid.Bool().Draw(t, "from a source") {
		contents = make([]byte, size)
		scribble(t, contents)
		options.Source = bytes.NewReader(contents)
	}
	b, err := m.rig.Memory().NewBuffer(size, options)
	if _, full := errors.AsType[*memory.OutOfMemoryError](err); full && options.Usage == memory.Transfer {
		return // pinned memory has a limit of its own, and is never spilled
	}
	// Fragmentation is no excuse. Only small allocations may leave room that nothing can use.
	if m.deviceBytes()+units.RoundUp(size, viewAlignment) <= m.budget && m.rig.Info().Limits.AllocationBytes > modelBudget && !m.hasArenas() {
		require.NoError(t, err)
	}
	if m.happened(t, err, 0) {
		twin := newModelBuffer(b)
		twin.sealed = copy(twin.bytes, contents) > 0
		m.buffers = append(m.buffers, twin)
	}
}

func (m *model) deviceBytes() (bytes int64) {
	for _, b := range m.buffers {
		bytes += modelView{b, 0, b.Size()}.deviceBytes()
	}
	return bytes
}

// hasArenas is true while programs hold memory that the model does not count.
func (m *model) hasArenas() bool { return m.rig.Stats().Buffers > len(m.buffers) }

func scribble(t *rapid.T, bytes []byte) {
	copy(bytes, units.Cast[byte](testrig.Words(int64(len(bytes))+4, rapid.IntRange(0, 1000).Draw(t, "contents"))))
}

func (m *model) write(t *rapid.T) {
	v := drawView(t, m.pick(t, hostWritable), 1, 1)
	scribble(t, v.bytes())
	require.NoError(t, v.buffer.Write(t.Context(), v.offset, v.bytes()))
}

func (m *model) read(t *rapid.T) { m.compare(t, drawView(t, m.pick(t, anyBuffer), 1, 1)) }

func (m *model) view(t *rapid.T) {
	v := drawView(t, m.pick(t, hostWritable), 1, 1)
	require.NoError(t, v.buffer.View(t.Context(), memory.ReadWrite, func(bytes []byte) error {
		requireSame(t, v.buffer.bytes, bytes)
		scribble(t, v.bytes())
		copy(bytes[v.offset:], v.bytes())
		return nil
	}))
}

func (m *model) drawCopy(t *rapid.T) (dst, src modelView) {
	dst, src = drawView(t, m.pick(t, hostWritable), 1, 1), drawView(t, m.pick(t, anyBuffer), 1, 1)
	dst.size = min(dst.size, src.size)
	src.size = dst.size
	return dst, src
}

func (m *model) copy(t *rapid.T) {
	dst, src := m.drawCopy(t)
	err := memory.Copy(t.Context(), dst, src)
	if dst.Range().Overlaps(src.Range()) {
		require.ErrorContains(t, err, "overlapping")
	} else if m.happened(t, err, 0) {
		copy(dst.bytes(), src.bytes())
	}
}

func (m *model) changeStrategy(t *rapid.T) {
	before, next := m.rig.Memory().Strategy(), rapid.SampledFrom(testrig.Strategies(modelBudget)).Draw(t, "strategy")
	err, spills := m.rig.Memory().SetStrategy(t.Context(), next), slices.Contains(testrig.Spilling(), next)
	switch pool := memory.Pool(modelBudget); {
	case next != before && (next == pool || before == pool):
		require.ErrorContains(t, err, "a pool is reserved")
	case !spills && next != before && (m.deviceBytes() > m.budget || err != nil && m.hasArenas()):
		require.ErrorAs(t, err, new(*memory.OutOfMemoryError))
	default:
		require.NoError(t, err)
		m.spills, before = spills, next
	}
	require.Equal(t, before, m.rig.Memory().Strategy())
}

func (m *model) trim(t *rapid.T) { require.NoError(t, m.rig.Memory().Trim(t.Context())) }

func drawBudget(t *rapid.T) int64 {
	return rapid.SampledFrom([]int64{modelBudget, 620_000, 410_000, 400_000, 130_000}).Draw(t, "budget")
}

func (m *model) changeBudget(t *rapid.T) {
	budget := drawBudget(t)
	if m.happened(t, m.rig.Memory().SetBudget(t.Context(), budget), 0) {
		m.budget = budget
	}
}

func (m *model) close(t *rapid.T) {
	if len(m.programs) > 0 && rapid.Bool().Draw(t, "a program") {
		require.NoError(t, m.programs[0].Close())
		m.programs = m.programs[1:]
		return
	}
	b := m.pick(t, anyBuffer)
	require.NoError(t, b.Close())
	b.closed = true
	m.buffers = slices.DeleteFunc(m.buffers, func(other *modelBuffer) bool { return other == b })
}

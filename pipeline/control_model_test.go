package pipeline_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/internal/testing/soak"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

const cellBytes = 2048

// cell is a view, and what the model expects in it.
type cell struct {
	memory.View
	bytes []byte
}

func (c cell) words() []uint32 { return units.Cast[uint32](c.bytes) }

func (c cell) section(offset, size int) cell {
	return cell{c.Range().Section(int64(offset), int64(size)), c.bytes[offset:][:size]}
}

// statement is some steps, and what they do to the model.
type statement struct {
	record func(*pipeline.Recorder)
	apply  func()
}

func sequence(all ...statement) statement {
	return statement{
		func(r *pipeline.Recorder) {
			for _, s := range all {
				s.record(r)
			}
		},
		func() {
			for _, s := range all {
				s.apply()
			}
		},
	}
}

func mixing(params testkernels.MixParams, src, dst cell) statement {
	record := testrig.Mix
	if len(src.bytes) == len(dst.bytes) {
		record = testrig.SplitMix
	}
	return statement{func(r *pipeline.Recorder) { record(r, params, src, dst) }, func() { params.Apply(src.words(), dst.words()) }}
}

func copying(dst, src cell) statement {
	return statement{func(r *pipeline.Recorder) { r.Copy(dst, src) }, func() { copy(dst.bytes, src.bytes) }}
}

func zeroing(c cell) statement {
	return statement{func(r *pipeline.Recorder) { r.Zero(c) }, func() { clear(c.bytes) }}
}

func choosing(condition cell, then, otherwise statement) statement {
	return statement{func(r *pipeline.Recorder) { r.If(condition, then.record, otherwise.record) }, func() {
		taken := otherwise
		if slices.Max(condition.bytes) != 0 {
			taken = then
		}
		if taken.apply != nil {
			taken.apply()
		}
	}}
}

// author writes random programs over some cells.
type author struct {
	*rand.Rand
	cells, temporaries []cell
}

func (a *author) temporary(bytes int) cell {
	a.temporaries = append(a.temporaries, cell{temporary(int64(bytes)), units.Cast[byte](make([]uint32, bytes/4))})
	return a.temporaries[len(a.temporaries)-1]
}

func (a *author) two() (src, dst cell) {
	order := a.Perm(len(a.cells))
	return a.cells[order[0]], a.cells[order[1]]
}

// coin makes a condition of one bit of the data.
func (a *author) coin() (condition cell, toss statement) {
	word := a.temporary(4)
	src, _ := a.two()
	first := a.IntN(4)
	return word.section(first, 4-first), mixing(testkernels.MixParams{Scale: 1 << 31}, src.section(256*a.IntN(8), 4), word)
}

func (a *author) block(depth int) statement {
	all := make([]statement, 2+a.IntN(2))
	for i := range all {
		if depth > 0 && a.IntN(2) == 0 {
			all[i] = a.region(depth - 1)
		} else {
			all[i] = a.plain()
		}
	}
	return sequence(all...)
}

func (a *author) plain() statement {
	src, dst := a.two()
	switch size := 1 + a.IntN(1<<a.IntN(11)); a.IntN(6) {
	case 0:
		return copying(dst.section(a.IntN(cellBytes-size), size), src.section(a.IntN(cellBytes-size), size))
	case 1:
		return zeroing(dst.section(4*a.IntN(256), (size+3)/4*4))
	case 2: // a temporary that shares its place with others
		between := a.temporary(cellBytes)
		return sequence(mixing(set, src, between), mixing(mix, between, dst))
	case 3: // a copy that is forwarded
		between := a.temporary(cellBytes)
		return sequence(mixing(set, src, between), copying(dst, between))
	case 4:
		return a.indirect(src, dst)
	}
	return mixing(mix, src, dst)
}

// indirect mixes as many groups as the steps before it say.
func (a *author) indirect(src, dst cell) statement {
	const invocations = 64
	counts, groups := a.temporary(512), a.IntN(4)
	src, dst = src.section(0, 1024), dst.section(0, 1024)
	return sequence(
		mixing(testkernels.MixParams{Add: 1}, src.section(0, 4), counts),
		mixing(testkernels.MixParams{Add: uint32(groups)}, src.section(0, 4), counts.section(0, 264)),
		statement{func(r *pipeline.Recorder) {
			r.Dispatch(r.Load(pipeline.Shader{Name: "mix", SPIRV: testkernels.Mix}), pipeline.Indirect(counts.section(260, 12)), mix, src, dst)
		}, func() { mix.Apply(src.words(), dst.words()[:groups*invocations]) }})
}

func (a *author) region(depth int) statement {
	src, dst := a.two()
	switch a.IntN(6) {
	case 0:
		condition, toss := a.coin()
		return sequence(toss, choosing(condition, sequence(zeroing(a.temporaries[len(a.temporaries)-1]), a.block(depth)), a.block(depth)))
	case 1:
		condition, toss := a.coin()
		return sequence(toss, choosing(condition, statement{}, a.block(depth)))
	case 2: // a temporary that may never be written
		condition, toss := a.coin()
		escaping := a.temporary(cellBytes)
		return sequence(toss, choosing(condition, sequence(mixing(set, src, escaping), a.block(depth)), statement{}), mixing(mix, escaping, dst))
	}
	// The last use of carried in the body comes before others take their places in the arena.
	left, carried, most := a.temporary(4), a.temporary(cellBytes), []int{1, 2, 3, 100, 1000}[a.IntN(5)]
	body := sequence(mixing(mix, src, carried), mixing(mix, carried, dst), a.block(depth), mixing(countDown, left, left))
	return sequence(mixing(testkernels.MixParams{Add: uint32(a.IntN(4))}, src.section(0, 4), left), mixing(set, dst, carried),
		statement{func(r *pipeline.Recorder) { r.While(left, most, body.record) }, func() {
			for i := 0; i < most && left.words()[0] != 0; i++ {
				body.apply()
			}
		}})
}

func TestRandomRegionsFollowTheModel(t *testing.T) {
	for budget, strategies := range map[int64][]memory.Strategy{0: {memory.Adaptive, memory.Pool(units.MiB)}, 3 * cellBytes: testrig.Spilling()} {
		testrig.Each(t, strategies, budget, func(t *testing.T, r *testrig.Rig) {
			a := author{Rand: rand.New(rand.NewPCG(seed.Of(t), uint64(budget)))}
			for i := range 4 {
				words := testrig.Words(cellBytes, i)
				a.cells = append(a.cells, cell{r.From(words, memory.State), units.Cast[byte](words)})
			}
			for range soak.Pick(3, 60) {
				program := sequence(a.region(2), a.block(1))
				p := r.Program(program.record)
				for range 2 {
					require.NoError(t, p.Run(t.Context()))
					for _, c := range a.temporaries {
						clear(c.bytes)
					}
					program.apply()
					for _, c := range a.cells {
						r.Holds(c, c.words())
					}
				}
				require.NoError(t, p.Close())
			}
		})
	}
}

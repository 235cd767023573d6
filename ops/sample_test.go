package ops

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/rows"
	"github.com/scoria-gpu/scoria/pipeline"
)

// samples draws once for each of some rows, all with the same logits.
func (g rig) samples(logits array, rows int, temperature float64, seed func(index []int) float64) []uint32 {
	g.t.Helper()
	temperatures := g.array(F32, []int{1}, layout{offset: 1}, func([]int) float64 { return temperature })
	seeds := g.array(U32, []int{rows, 2}, layout{}, seed)
	out, err := scoria.New[uint32](g.Device, rows)
	require.NoError(g.t, err)
	defer func() { require.NoError(g.t, out.Close()) }()
	g.run(func(r *pipeline.Recorder) {
		Sample(r, logits.Broadcast(rows, logits.shape[0]), temperatures.Broadcast(rows), seeds.Tensor).Into(r, out)
	})
	draws := make([]uint32, rows)
	require.NoError(g.t, out.Read(g.t.Context(), draws))
	return draws
}

// countingIn gives seeds of which only one word, the seed or the counter, differs from row to row.
func countingIn(word int) func([]int) float64 {
	return func(index []int) float64 { return float64(index[0] * oneIf(index[1] == word)) }
}

// requireDistribution is Pearson's test, at five standard deviations.
func requireDistribution(t testing.TB, counts []int, weights []float64) {
	t.Helper()
	var draws, total, chiSquared, freedom float64
	for i, w := range weights {
		draws, total = draws+float64(counts[i]), total+w
	}
	for i, w := range weights {
		if w == 0 {
			require.Zero(t, counts[i], "outcome %d is impossible", i)
			continue
		}
		expected := draws * w / total
		chiSquared, freedom = chiSquared+math.Pow(float64(counts[i])-expected, 2)/expected, freedom+1
	}
	require.Less(t, chiSquared, freedom+5*math.Sqrt(2*freedom), "counts %v", counts)
}

func TestSampleFollowsSoftmax(t *testing.T) {
	const n = 12
	g, noise := newRig(t), random(1, 1)
	logits := g.array(F32, []int{n}, layout{}, func(index []int) float64 {
		if index[0]%5 == 0 {
			return math.Inf(-1)
		}
		return 20 + noise(nil)
	})
	for word, temperature := range []float64{0.7, 2, math.Inf(1)} {
		draws := g.samples(logits, 40_000, temperature, countingIn(word%2))
		// Pairs of successive draws show any dependence between them too.
		counts, weights := make([]int, n*n), make([]float64, n*n)
		for pair := range slices.Chunk(draws, 2) {
			counts[pair[0]*n+pair[1]]++
		}
		for i := range weights {
			weights[i] = math.Exp((logits.at(i/n) + logits.at(i%n)) / min(temperature, math.MaxFloat32))
		}
		requireDistribution(t, counts, weights)
	}
}

// In a long row the winner has noise from far out in the tail.
func TestSampleFromLongRows(t *testing.T) {
	inShareOf(t, lavapipe)
	const n, groups = 1024, 8
	g := newRig(t)
	logits := g.array(F32, []int{n}, layout{}, func(index []int) float64 { return float64(index[0]*groups/n) / 4 })
	counts, weights := make([]int, groups), make([]float64, groups)
	for _, draw := range g.samples(logits, 1000, 1, countingIn(1)) {
		counts[draw*groups/n]++
	}
	for i := range weights {
		weights[i] = math.Exp(float64(i) / 4)
	}
	requireDistribution(t, counts, weights)
}

func TestSampleDependsOnlyOnItsOperands(t *testing.T) {
	inShareOf(t, lavapipeConda)
	const n = overBudget
	logits := func(g rig) array { return g.array(F32, []int{n}, layout{}, random(1, 3)) }
	g := newRig(t)
	x := logits(g)
	want := g.samples(x, 2, 1, countingIn(1))
	require.NotEqual(t, want[0], want[1])
	require.Equal(t, []uint32{want[0], want[0], want[0]}, g.samples(x, 3, 1, func([]int) float64 { return 0 }))
	greatest, _ := alongLines(x, 0, false, func(line []float64) (want, _ []float64) {
		return []float64{float64(slices.Index(line, slices.Max(line)))}, nil
	})(nil)
	require.Equal(t, []uint32{uint32(greatest)}, g.samples(x, 1, 0, countingIn(1)))
	if g.isThorough() {
		eachVariant(g, rows.Reduce, func(g rig, _ catalog.Variant[rows.Tile]) { require.Equal(g.t, want, g.samples(x, 2, 1, countingIn(1))) })
	}
	withSmallBudgets(t, func(g rig) { require.Equal(g.t, want[:1], g.samples(logits(g), 1, 1, countingIn(1))) })
}

func TestSampleRefuses(t *testing.T) {
	g, temperatures, seeds := newRig(t), placeholder(F32, 2), placeholder(U32, 2, 2)
	g.refuses("it needs temperatures f32[3] and seeds u32[3 2]", func(r *pipeline.Recorder) { Sample(r, placeholder(F32, 3, 9), temperatures, seeds) })
	g.refuses("a matrix of floats", func(r *pipeline.Recorder) { Sample(r, placeholder(F32, 9), temperatures, seeds) })
	g.refuses("axis 1 is empty", func(r *pipeline.Recorder) { Sample(r, placeholder(F32, 2, 0), temperatures, seeds) })
}

package ops

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

// gumbelNoise is what a seed and a counter add to a logit. Users rely on a seed giving the same text in every release.
func gumbelNoise(seed, counter, index uint32) float64 {
	mix := func(h uint32) uint32 {
		h = (h ^ h>>16) * 0x85ebca6b
		h = (h ^ h>>13) * 0xc2b2ae35
		return h ^ h>>16
	}
	first, second := mix(mix(seed+0x9e3779b9)+counter), mix(mix(counter+0x7f4a7c15)+seed)
	return -math.Log(-math.Log1p(-(float64(mix(mix(index^first)+second)) + 0.5) / (1 << 32)))
}

func TestASeedAlwaysDrawsTheSame(t *testing.T) {
	const n, rows, temperature, nearTie = 257, 200, 0.8, 1e-4
	g := newRig(t)
	logits := g.array(F16, []int{n}, layout{}, random(1, 3))
	draws := g.samples(logits, rows, temperature, func(index []int) float64 { return float64(index[0] * (7 - 6*index[1])) })
	for row, draw := range draws {
		noisy := func(i int) float64 {
			return logits.at(i) + temperature*gumbelNoise(uint32(7*row), uint32(row), uint32(i))
		}
		for i := range n {
			require.LessOrEqual(t, noisy(i), noisy(int(draw))+nearTie, "row %d drew %d, not %d", row, draw, i)
		}
	}
}

package cluster

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
)

// Seeding is greedy k-means++ over all rows, in a few passes rather than k.
//
// A pass draws many rows, each with a chance in proportion to its squared distance
// from the centroids so far. As the host adds centroids, those distances go stale,
// but only downward: accepting a draw with the chance (current distance / drawn
// distance) gives exactly the distribution that a fresh pass would. Of a few
// accepted candidates, the one that most lowers the inertia becomes a centroid,
// as judged on a sample of the same draws.
const (
	judges = 512
	// A round ends when it has added this many centroids, or the inertia has fallen to this part.
	roundCentroids = 512
	staleInertia   = 0.25
)

// point is a drawn row, with its squared distance as drawn and as it is now.
type point struct {
	values         []float32
	drawn, current float64
}

type seeder struct {
	*run
	random *rand.Rand
	trials int
	chosen [][]float32
}

func (r *run) seed(ctx context.Context) ([]float64, error) {
	k := r.k
	s := seeder{run: r, random: rand.New(rand.NewPCG(r.options.Seed, uint64(r.start))), trials: 2 + int(math.Log(float64(k)))}
	first, err := r.data.read(s.random.Int64N(r.data.Rows), 1)
	for s.chosen = [][]float32{first}; err == nil && len(s.chosen) < k; {
		r.enter(Seeding, len(s.chosen))
		err = s.round(ctx)
	}
	return s.centroids(), err
}

func (s *seeder) centroids() []float64 {
	var all []float64
	for _, row := range s.chosen {
		for _, v := range row {
			all = append(all, float64(v))
		}
	}
	return all
}

func (s *seeder) round(ctx context.Context) error {
	known := len(s.chosen)
	target := min(s.k, known+roundCentroids)
	sampler := newSampler(judges+3*s.trials*(target-known), s.random)
	if err := s.nearest(ctx, s.centroids(), sampler.offer); err != nil {
		return err
	}
	if sampler.total == 0 { // every row lies on a centroid, so the rest can only repeat one
		s.chosen = append(s.chosen, slices.Repeat(s.chosen[:1], s.k-known)...)
		return nil
	}
	jury := make([]point, judges)
	for i := range jury {
		var err error
		if jury[i], err = s.fetch(sampler.draws[i]); err != nil {
			return err
		}
	}
	draws := sampler.draws[judges:]
	for remaining := 1.0; len(s.chosen) < target && remaining > staleInertia; {
		var candidates [][]float32
		for ; len(candidates) < s.trials && len(draws) > 0; draws = draws[1:] {
			p, err := s.fetch(draws[0])
			if err != nil {
				return err
			}
			bar := s.random.Float64() * p.drawn
			if !slices.ContainsFunc(s.chosen[known:], func(c []float32) bool { return squaredDistance(c, p.values) <= bar }) {
				candidates = append(candidates, p.values)
			}
		}
		if len(candidates) == 0 || ctx.Err() != nil {
			break
		}
		remaining = s.chooseBest(candidates, jury)
	}
	return ctx.Err()
}

func (s *seeder) fetch(d draw) (point, error) {
	values, err := s.data.read(d.row, 1)
	return point{values, d.weight, d.weight}, err
}

// chooseBest adds the best candidate, and returns the part of the round's first inertia that is left.
func (s *seeder) chooseBest(candidates [][]float32, jury []point) float64 {
	distances, remaining := make([][]float64, len(candidates)), make([]float64, len(candidates))
	var all sync.WaitGroup
	for i, candidate := range candidates {
		all.Go(func() {
			distances[i] = make([]float64, len(jury))
			var sum float64
			for j, p := range jury {
				distances[i][j] = min(p.current, squaredDistance(candidate, p.values))
				sum += distances[i][j] / p.drawn
			}
			remaining[i] = sum / float64(len(jury))
		})
	}
	all.Wait()
	best := slices.Index(remaining, slices.Min(remaining))
	for j := range jury {
		jury[j].current = distances[best][j]
	}
	s.chosen = append(s.chosen, candidates[best])
	return remaining[best]
}

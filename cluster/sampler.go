package cluster

import "math/rand/v2"

type draw struct {
	row    int64
	weight float64
}

// sampler makes independent weighted draws from rows that it sees once, in order.
// Each draw holds a row until the total weight passes a threshold: the total
// at that row over a uniform number. So most rows cost one comparison.
type sampler struct {
	draws  []draw
	total  float64
	due    []threshold // a heap
	random *rand.Rand
}

func newSampler(n int, random *rand.Rand) *sampler {
	s := &sampler{draws: make([]draw, n), due: make([]threshold, n), random: random}
	for i := range s.due {
		s.due[i].draw = i
	}
	return s
}

func (s *sampler) offer(first int64, _ []uint32, weights []float64) error {
	for i, weight := range weights {
		for s.total += weight; s.due[0].total < s.total; sink(s.due) {
			s.draws[s.due[0].draw] = draw{first + int64(i), weight}
			s.due[0].total = s.total / (1 - s.random.Float64())
		}
	}
	return nil
}

type threshold struct {
	total float64
	draw  int
}

// sink restores a heap, lowest first, whose root has grown.
func sink(heap []threshold) {
	for at, child := 0, 1; child < len(heap); at, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].total < heap[child].total {
			child++
		}
		if heap[at].total <= heap[child].total {
			return
		}
		heap[at], heap[child] = heap[child], heap[at]
	}
}

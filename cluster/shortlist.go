package cluster

import (
	"cmp"
	"slices"
	"sync"
)

type candidate struct {
	score float32
	row   int64
}

const candidateBytes = 16

func compareCandidates(a, b candidate) int {
	switch {
	case a.score < b.score:
		return -1
	case a.score > b.score:
		return 1
	}
	return cmp.Compare(a.row, b.row)
}

// shortlists are those of a batch, to which several devices may offer.
type shortlists struct {
	mu      sync.Mutex
	byQuery []shortlist
}

func newShortlists(queries, k int) *shortlists {
	s, all := &shortlists{byQuery: make([]shortlist, queries)}, make([]candidate, queries*k)
	for q := range s.byQuery {
		s.byQuery[q] = shortlist{k: k, kept: all[q*k : q*k : (q+1)*k]}
	}
	return s
}

// shortlist keeps the k best of the candidates that it is offered, in any order, and holds at most 2k.
type shortlist struct {
	k    int
	kept []candidate
	// isTrimmed says that kept starts with k candidates in order, the last of which is the one to beat.
	isTrimmed bool
}

func (s *shortlist) offer(c candidate) {
	if s.isTrimmed && compareCandidates(c, s.kept[s.k-1]) > 0 {
		return
	}
	if s.kept = append(s.kept, c); len(s.kept) == 2*s.k {
		s.trim()
	}
}

func (s *shortlist) trim() {
	slices.SortFunc(s.kept, compareCandidates)
	s.kept, s.isTrimmed = s.kept[:s.k], true
}

// take returns the best in order, until the next offer, and starts afresh. At least k were offered.
func (s *shortlist) take() []candidate {
	s.trim()
	best := s.kept
	s.kept, s.isTrimmed = s.kept[:0], false
	return best
}

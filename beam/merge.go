package scoriabeam

import (
	"cmp"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/scoria-gpu/scoria/cluster"
)

func init() {
	beam.RegisterDoFn(keyPart)
	beam.RegisterDoFn(&mergeFn{})
	beam.RegisterDoFn(partialOf)
}

// fanIn is how many partial results one worker merges at a time.
const fanIn = 16

// part is the pass over a shard or, further up the tree, over a run of them.
type part struct {
	Number  int
	Partial cluster.Partial
}

type parts struct{ All []part }

// mergeParts merges in a tree that only the count decides. Sums of floats
// depend on their order, which a plain combiner would leave to the runner and its retries.
func mergeParts(s beam.Scope, level beam.PCollection, count int) beam.PCollection {
	for ; count > 1; count = (count + fanIn - 1) / fanIn {
		s := s.Scope("Merge")
		level = beam.DropKey(s, beam.CombinePerKey(s, &mergeFn{}, beam.ParDo(s, keyPart, level)))
	}
	return beam.ParDo(s, partialOf, level)
}

func keyPart(p part) (int64, part) { return int64(p.Number / fanIn), p }

func partialOf(p part) cluster.Partial { return p.Partial }

type mergeFn struct{}

func (*mergeFn) CreateAccumulator() parts { return parts{} }

func (*mergeFn) AddInput(a parts, p part) parts { return parts{append(a.All, p)} }

func (*mergeFn) MergeAccumulators(a, b parts) parts { return parts{append(a.All, b.All...)} }

func (*mergeFn) ExtractOutput(a parts) (part, error) {
	slices.SortFunc(a.All, func(a, b part) int { return cmp.Compare(a.Number, b.Number) })
	total := a.All[0].Partial
	total.Counts, total.Offsets = slices.Clone(total.Counts), slices.Clone(total.Offsets) // Beam forbids changing an input
	for _, p := range a.All[1:] {
		if err := total.Merge(&p.Partial); err != nil {
			return part{}, named(err)
		}
	}
	return part{a.All[0].Number / fanIn, total}, nil
}

package cluster

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Metric is a distance between two points, defined as in SciPy. Metrics are
// comparable and work as flags, and the zero value is Euclidean.
type Metric struct {
	kind metricKind
	p    float64
}

type metricKind uint8

const (
	euclidean metricKind = iota
	squaredEuclidean
	manhattan
	cosine
	chebyshev
	hamming
	minkowski
)

var metricNames = []string{"euclidean", "sqeuclidean", "manhattan", "cosine", "chebyshev", "hamming", "minkowski"}

var metricAliases = map[string]Metric{
	"l2": Euclidean, "squared": SquaredEuclidean, "l1": Manhattan, "cityblock": Manhattan, "minkowski": Minkowski(2),
}

// The metrics that have no parameter.
var (
	Euclidean        = Metric{kind: euclidean}
	SquaredEuclidean = Metric{kind: squaredEuclidean}
	Manhattan        = Metric{kind: manhattan}
	// Cosine is 1 less the cosine of the angle. A zero vector is at 1 from every vector, as in scikit-learn.
	Cosine    = Metric{kind: cosine}
	Chebyshev = Metric{kind: chebyshev}
	// Hamming is the fraction of the columns that differ.
	Hamming = Metric{kind: hamming}
)

// Minkowski is the p-th root of the sum of the differences' p-th powers. P is above zero, and may be infinite.
func Minkowski(p float64) Metric { return Metric{minkowski, p} }

// String returns a name such as euclidean or minkowski:3.
func (m Metric) String() string {
	if m.kind == minkowski {
		return fmt.Sprintf("minkowski:%v", m.p)
	}
	return metricNames[m.kind]
}

// Set parses what String returns, and a few other common names. With Type it makes a metric a flag.
func (m *Metric) Set(text string) error {
	name := strings.ToLower(strings.TrimSpace(text))
	if alias, ok := metricAliases[name]; ok {
		*m = alias
		return nil
	}
	if kind := slices.Index(metricNames, name); kind >= 0 {
		*m = Metric{kind: metricKind(kind)}
		return nil
	}
	if power, ok := strings.CutPrefix(name, "minkowski:"); ok {
		if p, err := strconv.ParseFloat(power, 64); err == nil {
			*m = Minkowski(p)
			return m.check()
		}
	}
	return fmt.Errorf("%q is not a metric: write %s:P", text, strings.Join(metricNames, ", "))
}

// Type names the value in a flag's help.
func (*Metric) Type() string { return "metric" }

func (m Metric) check() error {
	if m.kind == minkowski && !(float32(m.p) > 0) {
		return fmt.Errorf("cluster: Minkowski's p is %v, and must be above zero", m.p)
	}
	return nil
}

// formula mirrors the constants of shaders/neighbours_formula.glsl.
type formula uint32

const (
	sumSquares formula = iota
	sumAbsolutes
	sumCubes
	sumFourths
	sumPowers
	runningNorm
	largestDifference
	countMismatches
	squaredChord
)

// scoring is how the device ranks pairs under a metric. Roots are left to the host, which has float64.
type scoring struct {
	formula formula
	power   float64
	// scale is a power of two that the values are multiplied by, so that their powers stay within float32.
	scale    float64
	distance func(score float64) float64
}

func (m Metric) scoring(f frame) scoring {
	divided := func(formula formula, by float64) scoring {
		return scoring{formula, m.p, 1, func(score float64) float64 { return score / by }}
	}
	scale := f.uncentredScale()
	rooted := func(formula formula, root func(float64) float64) scoring {
		return scoring{formula, m.p, scale, func(score float64) float64 { return root(score) / scale }}
	}
	switch {
	case m == Euclidean || m.p == 2:
		return rooted(sumSquares, math.Sqrt)
	case m == SquaredEuclidean:
		return rooted(sumSquares, func(score float64) float64 { return score / scale })
	case m == Manhattan || m.p == 1:
		return divided(sumAbsolutes, 1)
	case m == Cosine:
		return divided(squaredChord, 2)
	case m == Hamming:
		return divided(countMismatches, float64(len(f.origin)))
	case m == Chebyshev || m.p > math.MaxFloat32:
		return divided(largestDifference, 1)
	case m.p == 3:
		return rooted(sumCubes, math.Cbrt)
	case m.p == 4:
		return rooted(sumFourths, func(score float64) float64 { return math.Sqrt(math.Sqrt(score)) })
	case m.p < 4:
		return rooted(sumPowers, func(score float64) float64 { return math.Pow(score, 1/m.p) })
	default:
		return divided(runningNorm, 1)
	}
}

// uncentredScale is the frame's scale, lowered until the values themselves can take it.
func (f frame) uncentredScale() float64 {
	furthest := max(slices.Max(f.origin), -slices.Min(f.origin), 0x1p-100)
	return min(f.scale, 0x1p64*reciprocalPowerOfTwo(float64(furthest)))
}

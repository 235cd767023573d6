package cluster

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Metric is a distance between two points, defined as in SciPy. Metrics are
// comparable and work as flags and as text, and the zero value is Euclidean.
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
	innerProduct
	minkowski
)

var metricNames = []string{"euclidean", "sqeuclidean", "manhattan", "cosine", "chebyshev", "hamming", "inner_product", "minkowski"}

var metricAliases = map[string]Metric{
	"l2": Euclidean, "squared": SquaredEuclidean, "l1": Manhattan, "cityblock": Manhattan, "minkowski": Minkowski(2),
	"dot": InnerProduct, "ip": InnerProduct,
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
	// InnerProduct is a similarity: the largest is the nearest, and it is given in place of the distance.
	InnerProduct = Metric{kind: innerProduct}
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
			if err = Minkowski(p).check(); err == nil {
				*m = Minkowski(p)
			}
			return err
		}
	}
	return fmt.Errorf("cluster: %q is not a metric: write %s:P", text, strings.Join(metricNames, ", "))
}

// Type names the value in a flag's help.
func (*Metric) Type() string { return "metric" }

// MarshalText implements [encoding.TextMarshaler].
func (m Metric) MarshalText() ([]byte, error) { return []byte(m.String()), m.check() }

// UnmarshalText is [Metric.Set].
func (m *Metric) UnmarshalText(text []byte) error { return m.Set(string(text)) }

func (m Metric) check() error {
	if m.kind == minkowski && !(float32(m.p) > 0) {
		return fmt.Errorf("cluster: Minkowski's p is %v, and must be above zero", m.p)
	}
	return nil
}

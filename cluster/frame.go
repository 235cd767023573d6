package cluster

import (
	"math"
	"slices"
)

// frame is a point amid the data, and a power of two that brings the data's spread near 1.
type frame struct {
	origin []float32
	scale  float64
	// hasSpread is false if the sample's rows are all the same, as when there is only one. The scale is then 1.
	hasSpread bool
}

const sampleRows = 31

// findFrame takes medians over a fixed sample, which outliers do not move.
func (d Data) findFrame() (frame, error) {
	sample := make([][]float32, min(sampleRows, d.Rows))
	for i := range sample {
		// The last row comes first, so that a short source is refused at once.
		var err error
		if sample[i], err = d.read(d.Rows-1-int64(i)*(d.Rows/int64(len(sample))), 1); err != nil {
			return frame{}, err
		}
	}
	f := frame{origin: make([]float32, d.Columns)}
	column, spreads := make([]float32, len(sample)), make([]float64, len(sample))
	for j := range f.origin {
		for i, row := range sample {
			column[i] = row[j]
		}
		slices.Sort(column)
		f.origin[j] = column[len(column)/2]
		for i, row := range sample {
			spreads[i] = max(spreads[i], math.Abs(float64(row[j])-float64(f.origin[j])))
		}
	}
	f.scale, f.hasSpread = scaleOf(spreads)
	return f, nil
}

// scaleOf takes the median of the spreads that are not zero.
func scaleOf(spreads []float64) (scale float64, hasSpread bool) {
	if spreads = slices.DeleteFunc(spreads, func(s float64) bool { return s == 0 }); len(spreads) == 0 {
		return 1, false
	}
	slices.Sort(spreads)
	return reciprocalPowerOfTwo(spreads[len(spreads)/2]), true
}

// among gives a frame that has no spread of its own that of some centroids.
func (f frame) among(centroids []float64) frame {
	if f.hasSpread {
		return f
	}
	columns := len(f.origin)
	spreads := make([]float64, len(centroids)/columns)
	for i, v := range centroids {
		spreads[i/columns] = max(spreads[i/columns], math.Abs(float64(float32(v))-float64(f.origin[i%columns])))
	}
	f.scale, _ = scaleOf(spreads)
	return f
}

// reciprocalPowerOfTwo brings x into [0.5, 1), as far as a float32 factor safely can.
func reciprocalPowerOfTwo(x float64) float64 {
	_, exponent := math.Frexp(x)
	return math.Ldexp(1, -min(max(exponent, -100), 100))
}

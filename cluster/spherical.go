package cluster

import (
	"fmt"
	"math"
)

// Among unit vectors the nearest is that of the largest cosine, so spherical k-means needs no kernel of its own.

// normalize scales a point to length 1, and reports whether it could.
func normalize[T float32 | float64](point []T) bool {
	var squares float64
	for _, v := range point {
		squares += float64(v) * float64(v)
	}
	if squares == 0 {
		return false
	}
	factor := 1 / math.Sqrt(squares)
	for j, v := range point {
		point[j] = T(float64(v) * factor)
	}
	return true
}

func normalizeAll[T float32 | float64](points []T, columns int, name string, first int64) error {
	for i := range len(points) / columns {
		if !normalize(points[i*columns:][:columns]) {
			return fmt.Errorf("cluster: %s %d (from 0) is all zeroes, and so has no direction for spherical k-means", name, first+int64(i))
		}
	}
	return nil
}

func unitRows(d Data) Data {
	return d.converted(func(first int64, values []float32) error { return normalizeAll(values, d.Columns, "row", first) })
}

func normalizeCentroids(centroids []float64, columns int) error {
	return normalizeAll(centroids, columns, "centroid", 0)
}

// normalizeMeans leaves a centroid where the pass had it if its rows cancel out.
func normalizeMeans(means []float64, pass *Partial) {
	columns := pass.columns()
	for at := 0; at < len(means); at += columns {
		if mean := means[at:][:columns]; !normalize(mean) {
			copy(mean, pass.Centroids[at:])
		}
	}
}

package cluster

import (
	"math"
)

// directions turns cosine distance into half the squared distance between unit vectors, which,
// unlike 1 - x·y, keeps the digits of a small angle. The unit vectors are made in float64 and
// centred before they are narrowed, because data far from the origin points almost all one way.
type directions struct {
	origin, centre []float64
}

// zeroMark stands for a zero row, and its negative for a zero query. They are far from
// every direction and from each other, which is how the kernel knows them.
const zeroMark = 16

func newDirections(origin []float64, f frame) directions {
	d := directions{origin: make([]float64, len(f.origin)), centre: make([]float64, len(f.origin))}
	copy(d.origin, origin)
	factor := d.restore(d.centre, f.origin)
	for j := range d.centre {
		d.centre[j] *= factor
	}
	return d
}

// restore adds the origin back to a row. It returns the reciprocal of the row's length, or zero for a zero row.
func (d directions) restore(point []float64, row []float32) float64 {
	var squares float64
	for j, v := range row {
		if point[j] = float64(v) + d.origin[j]; v == float32(-d.origin[j]) {
			point[j] = 0 // what a zero became when the origin was subtracted
		}
		squares += point[j] * point[j]
	}
	if squares == 0 {
		return 0
	}
	return 1 / math.Sqrt(squares)
}

// convert replaces whole rows by their centred directions.
func (d directions) convert(values []float32, mark float32) {
	point := make([]float64, len(d.centre))
	for ; len(values) > 0; values = values[len(point):] {
		row := values[:len(point)]
		factor := d.restore(point, row)
		for j, v := range point {
			row[j] = float32(v*factor - d.centre[j])
		}
		if factor == 0 {
			row[0] = mark
		}
	}
}

func (d directions) of(data Data, mark float32) Data {
	return data.converted(func(_ int64, values []float32) error {
		d.convert(values, mark)
		return nil
	})
}

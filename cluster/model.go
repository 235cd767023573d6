package cluster

import (
	"math"

	"github.com/x448/float16"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

// model is the centroids as the kernels read them (shaders/kmeans.glsl). It holds them twice:
//
//   - centred on the frame's origin and times -2, with their norms, for the fast
//     search, in which every term of |c|² - 2x·c should be small;
//   - as a high and a low float32, for exact differences from the raw rows. The low one is scaled.
type model struct {
	words                                     []float32
	header, origin, norms, high, low, centred []float32
}

func newModel(t tiling) model {
	table := t.search.PaddedK * t.search.PaddedColumns
	centred := table
	if t.search.InF16 {
		centred /= 2
	}
	m := model{words: make([]float32, 4+t.search.PaddedColumns+t.search.PaddedK+2*table+centred)}
	rest := m.words
	take := func(n int) []float32 {
		part := rest[:n]
		rest = rest[n:]
		return part
	}
	m.header, m.origin, m.norms = take(4), take(t.search.PaddedColumns), take(t.search.PaddedK)
	m.high, m.low, m.centred = take(table), take(table), take(centred)
	return m
}

// set takes up to k centroids. The rest get the largest norm, and so are never nearest.
func (m model) set(t tiling, f frame, centroids []float64) {
	scale := f.scale
	if t.search.InF16 {
		scale = halfScale(f, centroids)
	}
	clear(m.words)
	count := len(centroids) / t.columns
	m.header[0], m.header[1], m.header[2] = float32(count), float32(f.scale), float32(scale)
	copy(m.origin, f.origin)
	halves := units.Cast[float16.Float16](m.centred)
	for c := range count {
		var norm float64
		for j, v := range centroids[c*t.columns:][:t.columns] {
			at := c*t.search.PaddedColumns + j
			m.high[at] = float32(v)
			m.low[at] = float32((v - float64(m.high[at])) * f.scale)
			centred := float32((v - float64(f.origin[j])) * scale)
			if t.search.InF16 {
				halves[at] = float16.Fromfloat32(-2 * centred)
				centred = halves[at].Float32() / -2
			} else {
				m.centred[j*t.search.PaddedK+c] = -2 * centred
			}
			norm += float64(centred) * float64(centred)
		}
		m.norms[c] = float32(norm)
	}
	for c := count; c < t.search.PaddedK; c++ {
		m.norms[c] = math.MaxFloat32
	}
}

// halfScale puts the furthest coordinate near 512, which leaves room both ways in a half float.
func halfScale(f frame, centroids []float64) float64 {
	furthest := 1 / f.scale
	for i, v := range centroids {
		furthest = max(furthest, math.Abs(v-float64(f.origin[i%len(f.origin)])))
	}
	return 512 * reciprocalPowerOfTwo(furthest)
}

// Package gokernels has kernels written in Go. Its tests hold each to the same function on the CPU.
package gokernels

import (
	"math"
	"math/bits"

	"github.com/scoria-gpu/scoria/gpu"
)

//go:generate go tool scoria gen

//scoria:kernel
func saxpy(t gpu.Thread, a float32, x, y []float32) {
	if i := t.Item(); i < len(y) {
		y[i] += a * x[i]
	}
}

const tile = 8

// product is c = a·b, with a of m×k and b of k×n.
//
//scoria:kernel workgroup=8x8
func product(t gpu.Thread, m, n, k int, a, b, c []float32) {
	left, right := gpu.Scratch[[tile][tile]float32](t), gpu.Scratch[[tile][tile]float32](t)
	x, y, column, row := t.Local(), t.Y().Local(), t.Item(), t.Y().Item()
	var sum float32
	for start := 0; start < k; start += tile {
		var fromA, fromB float32
		if row < m && start+x < k {
			fromA = a[row*k+start+x]
		}
		if start+y < k && column < n {
			fromB = b[(start+y)*n+column]
		}
		left[y][x], right[y][x] = fromA, fromB
		t.Barrier()
		for i := range tile {
			sum += left[y][i] * right[i][x]
		}
		t.Barrier()
	}
	if row < m && column < n {
		c[row*n+column] = sum
	}
}

// reduce leaves a sum for each workgroup.
//
//scoria:kernel workgroup=128
func reduce(t gpu.Thread, x, sums []float32) {
	partial := gpu.Scratch[[32]float32](t)
	var own float32
	for i := t.Item(); i < len(x); i += t.Groups() * t.Size() {
		own += x[i]
	}
	if own = gpu.SubgroupSum(t, own); t.Lane() == 0 {
		partial[t.Subgroup()] = own
	}
	t.Barrier()
	if t.Local() == 0 {
		var sum float32
		for i := range t.Subgroups() {
			sum += partial[i]
		}
		sums[t.Group()] = sum
	}
}

//scoria:kernel workgroup=128
//scoria:rows text
func histogram(t gpu.Thread, text []byte, counts []uint32) {
	own := gpu.Shared[[256]uint32](t)
	if i := t.Item(); i < len(text) {
		gpu.AtomicAdd(&own[text[i]], 1)
	}
	t.Barrier()
	for bin := t.Local(); bin < len(own); bin += t.Size() {
		if own[bin] != 0 {
			gpu.AtomicAdd(&counts[bin], own[bin])
		}
	}
}

type vector struct{ X, Y, Z float32 }

func (v vector) plus(w vector) vector   { return vector{v.X + w.X, v.Y + w.Y, v.Z + w.Z} }
func (v vector) times(a float32) vector { return vector{a * v.X, a * v.Y, a * v.Z} }
func (v vector) dot(w vector) float32   { return v.X*w.X + v.Y*w.Y + v.Z*w.Z }

type body struct {
	Position vector
	Mass     float32
	Velocity vector
}

func (b *body) accelerate(by vector, dt float32) {
	b.Velocity = b.Velocity.plus(by.times(dt))
	b.Position = b.Position.plus(b.Velocity.times(dt))
}

//scoria:kernel workgroup=64
//scoria:rows after
func gravitate(t gpu.Thread, dt float32, before, after []body) {
	i := t.Item()
	if i >= len(before) {
		return
	}
	own, pull := before[i], vector{}
	for j, other := range before {
		if j == i {
			continue
		}
		way := other.Position.plus(own.Position.times(-1))
		squared := way.dot(way) + 0.01
		pull = pull.plus(way.times(other.Mass / (squared * float32(math.Sqrt(float64(squared))))))
	}
	own.accelerate(pull, dt)
	after[i] = own
}

// blur sums a square around each pixel, with the edges repeated.
//
//scoria:kernel workgroup=16x8
//scoria:rows in halo=radius
//scoria:rows out
func blur(t gpu.Thread, width, radius int, in, out []int32) {
	x, y, height := t.Item(), t.Y().Item(), len(in)/width
	if x >= width || y >= height {
		return
	}
	var sum int32
	for dy := -radius; dy <= radius; dy++ {
		row := in[min(max(y+dy, 0), height-1)*width:][:width]
		for dx := -radius; dx <= radius; dx++ {
			sum += row[min(max(x+dx, 0), width-1)]
		}
	}
	out[y*width+x] = sum
}

type entry struct {
	Column uint16
	Value  gpu.F16
}

// sparseProduct takes a matrix in compressed rows.
//
//scoria:kernel
func sparseProduct(t gpu.Thread, starts []uint32, entries []entry, x, y []float32) {
	if row := t.Item(); row < len(y) {
		var sum float32
		for _, e := range entries[starts[row]:starts[row+1]] {
			sum += e.Value.Float32() * x[e.Column]
		}
		y[row] = sum
	}
}

// mandelbrot is in fixed point, so that no rounding differs.
//
//scoria:kernel workgroup=8x8
func mandelbrot(t gpu.Thread, side int, steps []uint8) {
	const point = 24
	column, row := t.Item(), t.Y().Item()
	if column >= side || row >= side {
		return
	}
	cx, cy := int64(3*column-2*side)<<point/int64(side), int64(3*row-3*side/2)<<point/int64(side)
	var x, y int64
	n := uint8(0)
	for ; n < 200 && x*x+y*y <= 4<<(2*point); n++ {
		x, y = (x*x-y*y)>>point+cx, x*y>>(point-1)+cy
	}
	steps[row*side+column] = n
}

// roundConstants are those of FIPS 180-4.
var roundConstants = [64]uint32{
	0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
	0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
	0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
	0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
	0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
	0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
	0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
	0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
}

type digest [8]uint32

func right(x uint32, by int) uint32 { return bits.RotateLeft32(x, -by) }

func (d *digest) absorb(w *[64]uint32) {
	for i := 16; i < len(w); i++ {
		early, late := w[i-15], w[i-2]
		w[i] = w[i-16] + (right(early, 7) ^ right(early, 18) ^ early>>3) + w[i-7] + (right(late, 17) ^ right(late, 19) ^ late>>10)
	}
	s := *d
	for i, k := range roundConstants {
		a, e := s[0], s[4]
		first := s[7] + (right(e, 6) ^ right(e, 11) ^ right(e, 25)) + (e&s[5] ^ s[6]&^e) + k + w[i]
		second := (right(a, 2) ^ right(a, 13) ^ right(a, 22)) + (a&s[1] ^ a&s[2] ^ s[1]&s[2])
		s = digest{first + second, a, s[1], s[2], s[3] + first, e, s[5], s[6]}
	}
	for i := range d {
		d[i] += s[i]
	}
}

// hash gives the SHA-256 of each message, which lies in the text between two starts.
//
//scoria:kernel workgroup=32
func hash(t gpu.Thread, starts []int32, text []byte, sums [][32]byte) {
	i := t.Item()
	if i >= len(sums) {
		return
	}
	message := text[starts[i]:starts[i+1]]
	d, blocks := digest{0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19}, (len(message)+8)/64+1
	for block := range blocks {
		var w [64]uint32
		for j := range 64 {
			var next byte
			switch at := block*64 + j; {
			case at < len(message):
				next = message[at]
			case at == len(message):
				next = 0x80
			}
			w[j/4] = w[j/4]<<8 | uint32(next)
		}
		if length := 8 * uint64(len(message)); block == blocks-1 {
			w[14], w[15] = uint32(length>>32), uint32(length)
		}
		d.absorb(&w)
	}
	var sum [32]byte
	for j := range sum {
		sum[j] = byte(d[j/4] >> (24 - 8*(j%4)))
	}
	sums[i] = sum
}

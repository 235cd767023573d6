package gokernels

import (
	"math/bits"

	"github.com/scoria-gpu/scoria/gpu"
	"github.com/scoria-gpu/scoria/tests/internal/gokernels/shapes"
)

// These kernels have what the random programs lack. Each invocation turns one number into some results.

type results = [12]int32

type framed struct {
	shapes.Box[int32]
	border int32
}

type season int

const (
	spring season = iota
	summer
	autumn
)

func (s season) next() season { return (s + 1) % (autumn + 1) }

func twice[T any](f func(T) T, x T) T { return f(f(x)) }

//scoria:kernel
func abstractions(t gpu.Thread, in []int32, out []results) {
	if t.Item() >= len(in) {
		return
	}
	x, o := in[t.Item()], &out[t.Item()]
	frames := [2]framed{{shapes.Box[int32]{Width: x, Height: 3}, 1}, {border: x}}
	frames[x&1].Grow(shapes.Primes[uint32(x)%uint32(len(shapes.Primes))])
	o[0] = shapes.Total[int32](frames[:])
	o[1] = int32(shapes.Total[float32](boxesOf(x)[:]))
	area, grow := frames[0].Area, (*shapes.Box[int32]).Grow
	grow(&frames[0].Box, 5)
	o[2], o[3] = area(), frames[0].Area()+frames[1].border
	o[4] = int32(twice(season.next, summer*season(x&1)+spring))
	for place, digit := range shapes.Digits(x) {
		if o[5] += digit << place; digit == 7 {
			return
		}
	}
	calls := int32(0)
	o[6] = twice(func(y int32) int32 { calls++; return y*x + calls }, 2)
	o[7], o[8], o[9] = calls, min(-calls, 2), max(-calls, 0) // which a driver finds to be constants
}

func boxesOf(x int32) *[2]shapes.Box[float32] {
	return &[2]shapes.Box[float32]{{Width: float32(x & 255), Height: 0.5}, {Width: 2, Height: 2}}
}

// edges has the cases in which a GPU's own instruction differs from Go's.
//
//scoria:kernel
func edges(t gpu.Thread, in []int32, out []results) {
	if t.Item() >= len(in) {
		return
	}
	x, y := in[t.Item()], in[(t.Item()*7+3)%len(in)]|1
	high, low := bits.Mul64(uint64(x)*0x9e3779b97f4a7c15, uint64(y))
	sum, carry := bits.Add64(high, low, uint64(x&1))
	difference, borrow := bits.Sub32(uint32(x), uint32(y), uint32(carry))
	upper, _ := bits.Mul32(uint32(x), uint32(y))
	z := complex(float32(x&15), float32(y&7)) * complex64(2-1i)
	out[t.Item()] = results{
		x / y, x % y, x / -1, x << uint32(y), x >> uint32(y), int32(sum >> 32), int32(difference + borrow + upper),
		int32(int64(float32(x)) >> 1), int32(uint32(float32(uint32(x)>>1)) >> 1), int32(uint64(float32(uint64(x)>>1)) >> 32),
		int32(real(z) * imag(-z)), int32(gpu.ToF16(float32(x) / 1024)),
	}
}

//scoria:kernel workgroup=64
func subgroups(t gpu.Thread, in []int32, out []results) {
	x := in[t.Item()]
	out[t.Item()] = results{
		int32(t.Lanes()), int32(t.Subgroup()*t.Lanes() + t.Lane()), int32(t.Subgroups()), gpu.SubgroupSum(t, x), gpu.SubgroupPrefixSum(t, x),
		gpu.SubgroupMin(t, x), int32(gpu.SubgroupMax(t, uint32(x))), gpu.SubgroupShuffle(t, x, t.Lane()^1),
		countOf(gpu.SubgroupAll(t, x&15 != 0)), countOf(gpu.SubgroupAny(t, x&15 == 1)), int32(gpu.SubgroupMax(t, float32(x>>8))),
	}
}

func countOf(holds bool) int32 {
	if holds {
		return 1
	}
	return 0
}

type tally struct {
	Sum, Least, Greatest         int32
	Highest, And, Or, Xor, Owner uint32
	Halves                       float32
	Last, Swapped, Winners       int32
}

func (a *tally) add(x int32) {
	gpu.AtomicAdd(&a.Sum, x)
	gpu.AtomicMin(&a.Least, x)
	gpu.AtomicMax(&a.Greatest, x)
	gpu.AtomicMax(&a.Highest, uint32(x))
	gpu.AtomicAnd(&a.And, uint32(x)|0xf0f0)
	gpu.AtomicOr(&a.Or, uint32(x)&0x0ff0)
	gpu.AtomicXor(&a.Xor, uint32(x))
	gpu.AtomicAdd(&a.Halves, float32(x&3)/2)
	gpu.AtomicAdd(&a.Swapped, gpu.AtomicSwap(&a.Last, 5))
	gpu.AtomicAdd(&a.Winners, countOf(gpu.AtomicCompareAndSwap(&a.Owner, 0, 9) == 0))
}

// atomics leaves the tally of all, and then that of each workgroup.
//
//scoria:kernel workgroup=64
func atomics(t gpu.Thread, in []int32, out []tally) {
	own := gpu.Shared[tally](t)
	out[0].add(in[t.Item()])
	own.add(in[t.Item()])
	if t.Barrier(); t.Local() == 0 {
		out[1+t.Group()] = *own
	}
}

// settings is too large for push constants.
type settings struct {
	Weights [10]gpu.Vec4[float32]
	IsOn    bool
	Offset  int8
	Wide    int64
	Count   int
}

//scoria:kernel workgroup=4x2x2
func volume(t gpu.Thread, s settings, points []gpu.Vec4[float32], out [][3]int16) {
	y, z := t.Y(), t.Z()
	i := (z.Item()*y.Groups()*y.Size()+y.Item())*t.Groups()*t.Size() + t.Item()
	if p := points[i]; s.IsOn {
		w := s.Weights[i%s.Count]
		out[i] = [3]int16{int16(p.Add(w).Scale(2).Sub(p.Mul(w)).Dot(w)), int16(s.Wide>>40) + int16(s.Offset), int16(100*z.Group() + 10*z.Local() + y.Local())}
	}
}

//scoria:kernel
func alternate(t gpu.Thread, even, odd []uint8) {
	if i := t.Item(); i < len(even) && i%2 == 0 {
		even[i] += 10
	} else if i < len(odd) {
		odd[i] += 20
	}
}

// grid has the name of a parameter of its wrapper, which must compile all the same.
//
//scoria:kernel
func grid(gpu.Thread) {}

package fft

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/scoria-gpu/scoria/vk"
)

func deviceWith(invocations, sharedBytes int) vk.Info {
	return vk.Info{Limits: vk.Limits{Invocations: invocations, WorkgroupSize: [3]int{invocations}, SharedBytes: sharedBytes}}
}

func TestEveryPlanFitsItsDevice(t *testing.T) {
	lengths := []int{3125, 4099, 13 * 13 * 13 * 13, 1_000_003, 720_720, 1<<27 - 1, 1 << 27}
	for n := 1; n <= 600; n++ {
		lengths = append(lengths, n)
	}
	for i, device := range []vk.Info{deviceWith(128, 16<<10), deviceWith(1024, 48<<10), deviceWith(1024, 64<<10)} {
		for _, n := range lengths {
			plan, product := NewPlan(device, n, n%3 == 0, []int64{0, math.MaxInt64, 5600}[i]), 1
			for _, length := range plan.Passes {
				product *= length
				checkStages(t, device, length)
				if n/2+1 < plan.Length/length {
					t.Fatalf("some lines of %+v have no point of half a spectrum of %d", plan, n)
				}
			}
			if len(plan.Passes) == 0 || product != plan.Length || plan.Length != n && (plan.Length < 2*n-2 || plan.Length/3 > n) {
				t.Fatalf("the plan for %d is %+v", n, plan)
			}
		}
	}
}

func checkStages(t *testing.T, device vk.Info, length int) {
	const registers = 16 // in the kernel
	for i, v := range Family.Variants {
		for _, across := range []bool{false, true} {
			s, fits := v.Tile.StagesOf(device, length, across)
			if !fits && i > 0 {
				continue
			}
			product := 1
			for _, radix := range s.Radices {
				product *= radix
				fits = fits && (radix == 1 || registers/radix*s.Team >= length/radix)
			}
			if !fits || product != length || s.Lines*s.Team > device.Limits.Invocations || s.Lines*s.Pitch()*PointBytes > device.Limits.SharedBytes {
				t.Fatalf("%v has %+v for %d points", v, s, length)
			}
		}
	}
}

func TestPassesAreFewAndAlike(t *testing.T) {
	device := deviceWith(1024, 48<<10)
	for n, want := range map[int][]int{
		1000: {1000}, 4096: {4096}, 6000: {6000}, 1009: {2048}, 1 << 16: {256, 256}, 1 << 20: {1024, 1024}, 1 << 24: {256, 256, 256},
	} {
		assert.Equal(t, want, NewPlan(device, n, false, math.MaxInt64).Passes)
	}
	assert.Len(t, NewPlan(device, 4096, true, math.MaxInt64).Passes, 2, "one line alone would use a quarter of each run that it reads")
}

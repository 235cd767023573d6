package gpu

// A subgroup is the invocations of a workgroup that the device runs together, from 4 to 128. All that have not returned must make each call here.

// lanesOnCPU is the size of a subgroup there.
const lanesOnCPU = 32

// Word is a number that invocations can hand each other.
type Word interface {
	~int32 | ~uint32 | ~int | ~float32
}

// Lane numbers the invocation in its subgroup.
func (t Thread) Lane() int { return t.place().rank % lanesOnCPU }

// Lanes is the size of a subgroup, which depends on the device. It is 32 on the CPU.
func (Thread) Lanes() int { return lanesOnCPU }

// Subgroup numbers the invocation's in its workgroup.
func (t Thread) Subgroup() int { return t.place().rank / lanesOnCPU }

// Subgroups counts those of a workgroup.
func (t Thread) Subgroups() int { return len(t.place().group.subgroups) }

// fold combines the values of the lanes before an end, in order.
func fold[T any](t Thread, x T, end int, combine func(a, b T) T) (result T) {
	isFirst := true
	for _, value := range t.place().exchange(x)[:end] {
		if value == nil {
			continue
		}
		if next := value.(T); isFirst {
			result, isFirst = next, false
		} else {
			result = combine(result, next)
		}
	}
	return result
}

func sum[T Word](a, b T) T { return a + b }

// SubgroupSum adds up x over the subgroup. The order of a sum of floats depends on the device.
func SubgroupSum[T Word](t Thread, x T) T { return fold(t, x, lanesOnCPU, sum) }

// SubgroupPrefixSum adds up x over the lanes before this one.
func SubgroupPrefixSum[T Word](t Thread, x T) T { return fold(t, x, t.Lane(), sum) }

// SubgroupMin returns the least x in the subgroup. None may be NaN.
func SubgroupMin[T Word](t Thread, x T) T {
	return fold(t, x, lanesOnCPU, func(a, b T) T { return min(a, b) })
}

// SubgroupMax returns the greatest.
func SubgroupMax[T Word](t Thread, x T) T {
	return fold(t, x, lanesOnCPU, func(a, b T) T { return max(a, b) })
}

// SubgroupAll reports whether something holds in every lane.
func SubgroupAll(t Thread, holds bool) bool {
	return fold(t, holds, lanesOnCPU, func(a, b bool) bool { return a && b })
}

// SubgroupAny reports whether it holds in any.
func SubgroupAny(t Thread, holds bool) bool {
	return fold(t, holds, lanesOnCPU, func(a, b bool) bool { return a || b })
}

// SubgroupShuffle returns the x of another lane, or any value if that does not exist or has returned.
func SubgroupShuffle[T Word](t Thread, x T, lane int) T {
	other, _ := t.place().exchange(x)[lane&(lanesOnCPU-1)].(T)
	return other
}

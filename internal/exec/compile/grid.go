package compile

import (
	"fmt"
	"math"
)

// Workgroups returns the numbers of workgroups for some counts, of which the first may be of items.
func (k *Kernel) Workgroups(counts [3]int, isItems bool) (groups [3]uint32, err error) {
	limits := k.compiler.info.Limits.WorkgroupCount
	if least := min(counts[0], counts[1], counts[2]); least < 0 {
		return groups, k.Wrap(fmt.Errorf("the grid has the negative size %d", least))
	}
	folds := k.module.FoldsGrid && counts[1] == 1 && counts[2] == 1
	if folds && int64(counts[0]) > math.MaxUint32 {
		return groups, k.Wrap(fmt.Errorf("a grid of %d is more than a 32-bit index counts; record the kernel with SplitRows", counts[0]))
	}
	if isItems && counts[0] > 0 {
		counts[0] = (counts[0]-1)/k.module.LocalSize[0] + 1
	}
	if folds && counts[0] > limits[0] {
		counts[1] = (counts[0]-1)/limits[0] + 1
		counts[0] = (counts[0]-1)/counts[1] + 1
	}
	for axis, n := range counts {
		if n > limits[axis] {
			hint := ""
			if isItems && !folds {
				hint = "; a kernel that uses scoria_index.glsl runs any number of items"
			}
			return groups, k.Wrap(fmt.Errorf("it needs %d workgroups in %c, and the device allows %d%s", n, "xyz"[axis], limits[axis], hint))
		}
		groups[axis] = uint32(n)
	}
	return groups, nil
}

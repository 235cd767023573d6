package pipeline

import (
	"fmt"
	"math"

	"github.com/scoria-gpu/scoria/memory"
)

// Grid is the size of a dispatch. A grid along x alone may be of any length if the
// kernel uses shaders/scoria_index.glsl. Others must keep to the device's workgroup counts.
type Grid struct {
	counts     [3]int
	isItems    bool
	isIndirect bool
	indirect   memory.View
	work       int64
}

// indirectBytes is the size of three counts of workgroups.
const indirectBytes = 12

// Items asks for at least n invocations along x. The kernel must ignore those past n.
func Items(n int) Grid { return Grid{counts: [3]int{n, 1, 1}, isItems: true} }

// Groups asks for a number of workgroups along each axis.
func Groups(x, y, z int) Grid { return Grid{counts: [3]int{x, y, z}} }

// Indirect takes the numbers of workgroups from a view of three uint32 when the step runs,
// so that one recording serves many lengths. [Kernel.Workgroups] computes them. Those in a
// Binding are checked at each run; a kernel that writes them must keep to the device's limits.
func Indirect(counts memory.View) Grid { return Grid{isIndirect: true, indirect: counts} }

// WithWork says about how many arithmetic operations the whole dispatch takes. It is for kernels
// that do far more than read their operands, and keeps submissions short. See [Limit].
func (g Grid) WithWork(operations int64) Grid {
	g.work = max(operations, 0)
	return g
}

// Workgroups returns the numbers of workgroups that the kernel needs for a grid.
func (k *Kernel) Workgroups(grid Grid) (groups [3]uint32, err error) {
	if err := k.checkLoaded(); err != nil {
		return groups, err
	}
	counts, limits := grid.counts, k.runtime.info.Limits.WorkgroupCount
	if grid.isIndirect {
		return groups, k.wrap(fmt.Errorf("an indirect grid has its size only when it runs"))
	}
	if least := min(counts[0], counts[1], counts[2]); least < 0 {
		return groups, k.wrap(fmt.Errorf("the grid has the negative size %d", least))
	}
	folds := k.module.FoldsGrid && counts[1] == 1 && counts[2] == 1
	if folds && int64(counts[0]) > math.MaxUint32 {
		return groups, k.wrap(fmt.Errorf("a grid of %d is more than a 32-bit index counts; record the kernel with SplitRows", counts[0]))
	}
	if grid.isItems && counts[0] > 0 {
		counts[0] = (counts[0]-1)/k.module.LocalSize[0] + 1
	}
	if folds && counts[0] > limits[0] {
		counts[1] = (counts[0]-1)/limits[0] + 1
		counts[0] = (counts[0]-1)/counts[1] + 1
	}
	for axis, n := range counts {
		if n > limits[axis] {
			hint := ""
			if grid.isItems && !folds {
				hint = "; a kernel that uses scoria_index.glsl runs any number of items"
			}
			return groups, k.wrap(fmt.Errorf("it needs %d workgroups in %c, and the device allows %d%s", n, "xyz"[axis], limits[axis], hint))
		}
		groups[axis] = uint32(n)
	}
	return groups, nil
}

// indirectOperand is read by the device itself, and goes after a step's bound buffers.
func (r *Recorder) indirectOperand(counts memory.View) (operand, error) {
	o, err := r.operand(counts, false)
	if o.alignment = 4; err == nil && (o.Size != indirectBytes || o.Offset%o.alignment != 0) {
		err = fmt.Errorf("%d bytes from byte %d of %v are not three aligned words", o.Size, o.Offset, o.Buffer)
	}
	if err != nil {
		return o, fmt.Errorf("its indirect grid: %w", err)
	}
	return o, nil
}

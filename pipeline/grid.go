package pipeline

import (
	"errors"

	"github.com/scoria-gpu/scoria/internal/exec/compile"
	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/memory"
)

// Grid is the size of a dispatch. One of more workgroups than the device takes at once runs in parts.
type Grid record.SealedGrid

func (g Grid) engine() record.Grid { return record.SealedGrid(g).Open() }

func gridOf(g compile.Grid) Grid { return Grid(record.Grid{Grid: g}.Sealed()) }

// Items asks for at least n invocations along x. The kernel must ignore those past n.
func Items(n int) Grid {
	return gridOf(compile.Grid{Counts: [3]int{n, 1, 1}, IsItems: true, IsLine: true})
}

// Items2D asks for at least so many invocations along x and y. The kernel must ignore those past either.
func Items2D(x, y int) Grid { return Items3D(x, y, 1) }

// Items3D is Items2D with z.
func Items3D(x, y, z int) Grid { return gridOf(compile.Grid{Counts: [3]int{x, y, z}, IsItems: true}) }

// Groups asks for a number of workgroups along each axis.
func Groups(x, y, z int) Grid { return gridOf(compile.Grid{Counts: [3]int{x, y, z}}) }

// Indirect takes the numbers of workgroups from a view of three uint32 when the step runs,
// so that one recording serves many lengths. [Kernel.Workgroups] computes them. Those in a
// Binding are checked at each run; a kernel that writes them must keep to the device's limits.
func Indirect(counts memory.View) Grid {
	return Grid(record.Grid{IsIndirect: true, Indirect: counts}.Sealed())
}

// WithWork says about how many arithmetic operations the whole dispatch takes. It is for kernels
// that do far more than read their operands, and keeps submissions short. See [Limit].
func (g Grid) WithWork(operations int64) Grid {
	grid := g.engine()
	grid.Work = max(operations, 0)
	return Grid(grid.Sealed())
}

// Workgroups returns the numbers of workgroups that the kernel needs for a grid, which must be within the device's limits.
func (k *Kernel) Workgroups(grid Grid) (groups [3]uint32, err error) {
	if err := k.engine().CheckLoaded(); err != nil {
		return groups, err
	}
	if grid.engine().IsIndirect {
		return groups, k.engine().Wrap(errors.New("an indirect grid has its size only when it runs"))
	}
	return k.engine().Workgroups(grid.engine().Grid)
}

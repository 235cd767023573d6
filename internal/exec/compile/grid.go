package compile

import (
	"errors"
	"fmt"
	"math"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/spirv"
)

// Grid is the size of a dispatch, in workgroups unless it is in items.
type Grid struct {
	Counts  [3]int
	IsItems bool
	// IsLine says that the items were given as one number.
	IsLine bool
}

// Workgroups returns the numbers of workgroups for a grid that one command can dispatch.
func (k *Kernel) Workgroups(grid Grid) (groups [3]uint32, _ error) {
	counts, err := k.Cover(grid)
	if err == nil {
		err = k.CheckCounts(counts)
	}
	if err != nil {
		return groups, err
	}
	return [3]uint32{uint32(counts[0]), uint32(counts[1]), uint32(counts[2])}, nil
}

// Cover is Workgroups without the device's limits.
func (k *Kernel) Cover(grid Grid) (counts [3]int, _ error) {
	counts, size, longest := grid.Counts, k.module.LocalSize, k.compiler.info.Limits.WorkgroupCount[0]
	if least := min(counts[0], counts[1], counts[2]); least < 0 {
		return counts, k.Wrap(fmt.Errorf("the grid has the negative size %d", least))
	}
	if grid.IsLine && size[1]*size[2] > 1 {
		err := fmt.Errorf("its workgroup is %d×%d×%d, and Items covers only x: use Items2D, Items3D or Groups", size[0], size[1], size[2])
		if !k.module.ReadsRows || k.checking == trusted { // the other axes may be lanes that work on one item
			err = k.Doubt(err)
		}
		if err != nil {
			return counts, k.Wrap(err)
		}
	}
	folds := k.module.FoldsGrid && counts[1] == 1 && counts[2] == 1
	if folds && int64(counts[0]) > math.MaxUint32 {
		return counts, k.Wrap(fmt.Errorf("a grid of %d is more than a 32-bit index counts; record the kernel with SplitRows", counts[0]))
	}
	for axis, n := range counts {
		if grid.IsItems && n > 0 {
			counts[axis] = (n-1)/size[axis] + 1
		}
	}
	if folds && counts[0] > longest {
		counts[1] = (counts[0]-1)/longest + 1
		counts[0] = units.DivideUp(counts[0], counts[1])
	}
	return counts, nil
}

// CheckCounts refuses more workgroups than one command takes.
func (k *Kernel) CheckCounts(counts [3]int) error {
	for axis, limit := range k.compiler.info.Limits.WorkgroupCount {
		if n := counts[axis]; n > limit {
			return k.Wrap(fmt.Errorf("it needs %d workgroups in %c, and the device allows %d", n, "xyz"[axis], limit))
		}
	}
	return nil
}

// Shifted returns the kernel for a part of a grid, which has one more binding, the last, for a spirv.Shift. One that never asks where it is has none.
func (k *Kernel) Shifted() (*Kernel, error) {
	key := append([]byte(k.key), "\x01shifted"...) // a zero would start a name
	if shifted := k.compiler.kernels.find(key); shifted != nil {
		return shifted, nil
	}
	var set, binding uint32
	if all := k.module.Bindings; len(all) > 0 {
		set, binding = all[len(all)-1].Set, all[len(all)-1].Binding+1
	}
	code, err := spirv.Shifted(k.module.Words, set, binding)
	if err != nil {
		return nil, err
	}
	shifted, err := k.compiler.newKernel(key, Shader{k.name, code, k.module.Entry, k.constants, k.subgroupSize})
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	return k.compiler.kernels.add(shifted), nil
}

// Package conv lists the kernels of convolution and pooling. Those with tiles are the kernels of products, with one factor gathered from an image.
package conv

import (
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/matmul"
	"github.com/scoria-gpu/scoria/internal/kernel/shaders"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// shaderOf gives the module for each of a product's that has one.
var shaderOf = map[string]string{"matmul_tiled_fused": "conv_tiled_plain", "matmul_tiled_packed": "conv_tiled_packed", "matmul_cooperative": "conv_cooperative"}

// Tiled has a kernel for each tile of a product of floats. A tile's rows are filters, and its columns windows.
var Tiled, productOf = tiled()

func tiled() (*catalog.Family[matmul.Tile], map[string]string) {
	var all []matmul.Variant
	productOf := map[string]string{}
	for _, v := range matmul.Family.Variants {
		if shader, has := shaderOf[v.Shader]; has {
			all, productOf[shader] = append(all, matmul.Variant{Shader: shader, Needs: v.Needs, Only: v.Only, Tile: v.Tile}), v.Shader
		}
	}
	return catalog.NewFamily("conv", all), productOf
}

// MostDirectFilters in a group go to [Direct]. With so few, the narrowest tile would waste seven eighths of its work.
const MostDirectFilters = 4

func flat(family, shader string) *catalog.Family[catalog.Flat] {
	return catalog.NewFamily(family, []catalog.Variant[catalog.Flat]{{Shader: shader, Tile: catalog.Flat{Invocations: 128}}})
}

// In these, each invocation gives four elements of the result.
var (
	Direct       = flat("direct_conv", "conv_direct")
	Pool         = flat("pool", "pool")
	PoolGradient = flat("pool_gradient", "pool_gradient")
)

// Problem is the product that a convolution comes to.
type Problem struct {
	matmul.Problem
	// WindowsAreRows says that the image is the first factor, so that tiles are turned.
	WindowsAreRows bool
	// GathersElements says that the image is not loaded in packs, which takes registers for more addresses.
	GathersElements bool
}

// isThin is true of a GPU's tile with more windows than filters. Each invocation gathers more of the image there, and holds the addresses.
func isThin(v matmul.Variant) bool { return v.Only == catalog.GPU && v.Tile.Rows < v.Tile.Columns }

// asProduct is the row of the product's table that a variant stands for.
func (p Problem) asProduct(device vk.Info, v matmul.Variant) matmul.Variant {
	const fewRegisters, shortestTurn = 128, 4
	if v.Needs == 0 && (isThin(v) || p.GathersElements && device.Limits.Registers <= fewRegisters) { // a shorter turn of the loop holds fewer operands
		v.Tile.Unrolled = min(v.Tile.Unrolled, shortestTurn)
	}
	if p.WindowsAreRows {
		v.Tile.Rows, v.Tile.Columns = v.Tile.Columns, v.Tile.Rows
	}
	v.Shader = productOf[v.Shader]
	return v
}

// Job is the problem as the catalog takes it.
func (p Problem) Job(device vk.Info) catalog.Job[matmul.Tile] {
	product := p.Problem.Job(device)
	return catalog.Job[matmul.Tile]{Class: product.Class, Cost: func(v matmul.Variant) (int64, bool) {
		const mostThinSums = 32
		cost, can := product.Cost(p.asProduct(device, v))
		if isThin(v) && !v.Uses(catalog.CooperativeMatrix) && v.Tile.PartRows*v.Tile.PartColumns > mostThinSums { // too few subgroups would fit a core
			cost += cost / 2
		}
		return cost, can
	}}
}

// Kernel is a variant of [Tiled] fitted to a device and a problem.
type Kernel struct {
	matmul.Kernel
	variant matmul.Variant
}

// Fit takes a variant that can do the problem's job.
func (p Problem) Fit(device vk.Info, v matmul.Variant) Kernel {
	product, _ := matmul.Fit(device, p.asProduct(device, v), p.Problem)
	return Kernel{product, v}
}

// Shader takes the constants that come before those of the tile.
func (k Kernel) Shader(constants []int) pipeline.Shader {
	shader := k.Kernel.Shader(constants, 0)
	shader.Name, shader.SPIRV = k.variant.String(), shaders.SPIRV(k.variant.Shader)
	return shader
}

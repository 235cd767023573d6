package ops

import (
	"fmt"

	"github.com/scoria-gpu/scoria/internal/kernel/attention"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/units"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// attentionKernel is a variant fitted to a device and a problem.
type attentionKernel struct {
	invocations        int
	tileRows, stepKeys int
	sharedBytes        int
	// sums is how many each invocation keeps in registers.
	sums int
	// constants are the shader's own, after those of attention.glsl.
	constants []int
}

// attentionPack is how many elements of a line the kernels load together.
const attentionPack = 8

// attentionBindings are q, k, v, the result and the three options.
const attentionBindings = 7

// hasFourBindings is true of the kernel that finds the options in front of q.
func hasFourBindings(v catalog.Variant[attention.Tile]) bool {
	return v.Shader == "attention_scalar_minimal"
}

func (a attentionJob) fit(v catalog.Variant[attention.Tile], device vk.Info) (attentionKernel, bool) {
	fit := a.fitScalar
	if v.Uses(catalog.CooperativeMatrix) {
		fit = a.fitCooperative
	}
	k, can := fit(v, device)
	limits := device.Limits
	can = can && (hasFourBindings(v) || limits.StorageBindings >= attentionBindings)
	return k, can && k.sharedBytes <= limits.SharedBytes && k.invocations <= min(limits.Invocations, limits.WorkgroupSize[0])
}

// fitScalar gives the teams of a workgroup different rows while there are any, and the rest different keys.
func (a attentionJob) fitScalar(v catalog.Variant[attention.Tile], _ vk.Info) (attentionKernel, bool) {
	lanes := powerOfTwoFrom(units.DivideUp(a.dim(), v.Tile.PartColumns))
	lanePacks, teams := units.DivideUp(a.dim(), lanes*attentionPack), v.Tile.Invocations/lanes
	// More sums than these gain little, and take a CPU driver several times as long to compile.
	const mostSums = 64
	mostRows := min(v.Tile.PartRows, max(mostSums/(lanePacks*attentionPack), 1))
	partRows := units.DivideUp(a.rows(), units.DivideUp(a.rows(), mostRows))
	rowTeams := min(powerOfTwoFrom(units.DivideUp(a.rows(), partRows)), teams)
	if rowTeams > 1 {
		partRows = mostRows // so that prompts of all lengths share a few pipelines
	}
	keyTeams, exchange := teams/rowTeams, max(v.Tile.TeamKeys, 2*lanePacks)*v.Tile.Invocations
	return attentionKernel{
		invocations: v.Tile.Invocations, tileRows: rowTeams * partRows, stepKeys: keyTeams * v.Tile.TeamKeys,
		sharedBytes: exchange * packBytes, sums: partRows * lanePacks * attentionPack,
		constants: []int{partRows, lanes, keyTeams, exchange},
	}, true
}

func (a attentionJob) fitCooperative(v catalog.Variant[attention.Tile], device vk.Info) (attentionKernel, bool) {
	width := device.Limits.SubgroupSize
	for _, f := range device.Features.MatrixShapes {
		side := max(f.N, f.K)
		rows, partRows, keys, dim := v.Tile.Rows*f.M, v.Tile.PartRows*f.M, v.Tile.Keys*side, units.RoundUp(a.dim(), side)
		lanes, invocations := max(width/partRows, 2), v.Tile.Rows/v.Tile.PartRows*width
		if f.N%attentionPack != 0 || f.K%attentionPack != 0 || keys%(lanes*attentionPack) != 0 {
			continue
		}
		packs := max(rows, 2*keys)*(dim/attentionPack+1) + rows*(keys/4+1)
		return attentionKernel{
			invocations: invocations, tileRows: rows, stepKeys: keys,
			sharedBytes: packs*packBytes + 2*dim*wordBytes, sums: partRows * dim / width,
			constants: []int{partRows, lanes, dim, f.M, f.N, f.K, invocations},
		}, a.options.AllowF16 && !device.Features.NoMatrixAttention
	}
	return attentionKernel{}, false
}

// decodingRows is the most rows that count as decoding.
const decodingRows = 15

func (a attentionJob) choose(r *pipeline.Recorder) (catalog.Variant[attention.Tile], bool) {
	device, isDecoding := r.Info(), a.rows() <= decodingRows
	class := fmt.Sprintf("%s/%s/%d",
		[]string{"f32", "f16"}[oneIf(a.options.AllowF16)], []string{"prompt", "decode"}[oneIf(isDecoding)], max(powerOfTwoFrom(a.dim()), 64))
	return attention.Family.Choose(r, catalog.Job[attention.Tile]{Class: class, Cost: func(v catalog.Variant[attention.Tile]) (int64, bool) {
		k, can := a.fit(v, device)
		if !can {
			return 0, false
		}
		const best, good, fair, poor = 0, 1, 2, 3
		switch isCooperative := v.Uses(catalog.CooperativeMatrix); {
		case isCooperative && (isDecoding || k.sums > 4*device.Limits.SubgroupSize):
			return poor, true // its fragments would be mostly empty, or spill
		case isCooperative && v.Tile.PartRows > 1 && (k.sums > 64 || a.workgroups(k) < 2*catalog.WorkgroupsToFill(device)):
			return good, true // a tall tile pays only while it leaves registers and workgroups to spare
		case isCooperative:
			return best, true
		case isDecoding && v.Tile.PartColumns == attentionPack:
			return best, true // decoding waits for memory, so it wants many invocations with little in each
		}
		return fair, true
	}})
}

// workgroups is how many the job has unless its keys are split.
func (a attentionJob) workgroups(k attentionKernel) int64 {
	return int64(a.units()) * int64(units.DivideUp(a.rows(), k.tileRows))
}

// splits is among how many workgroups the keys of a tile are shared, so that they fill the device.
func (a attentionJob) splits(k attentionKernel, device vk.Info, limit pipeline.Limit) int {
	// A merge costs about as much as stepsAlone more steps would.
	const stepsAlone, leastKeys, mostSplits = 8, 64, 128
	steps := units.DivideUp(a.keys(), k.stepKeys)
	if steps <= stepsAlone || device.Type == vk.Software {
		return 1
	}
	wanted := 2 * catalog.WorkgroupsToFill(device) / a.workgroups(k)
	affordable := min(limit.View, limit.Step) / 4 / a.slotBytes()
	return int(max(min(wanted, affordable, int64(a.keys()/max(k.stepKeys, leastKeys)), mostSplits), 1))
}

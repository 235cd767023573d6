package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/kernel/shaders"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// invocations is a size of workgroup that every device has.
const invocations = 128

// shader takes the specialization constants in the order of their ids.
func shader(name string, values ...int) pipeline.Shader {
	constants := make(map[uint32]uint32, len(values))
	for id, value := range values {
		constants[uint32(id)] = uint32(value)
	}
	return pipeline.Shader{Name: name, SPIRV: shaders.SPIRV(name), Constants: constants}
}

type peakParams struct {
	Rounds uint32
	One    float32
}

// peak is a kernel that does only arithmetic, and says if its sums come out wrong.
type peak struct {
	shader pipeline.Shader
	params peakParams
	// work is the operations of one workgroup in one round.
	work   int
	inputs []memory.View
}

func (m meter) peakParams() peakParams {
	if m.device.Info().Type == vk.Software {
		return peakParams{Rounds: 32, One: 1}
	}
	return peakParams{Rounds: 1024, One: 1}
}

func (m meter) f32Peak() peak {
	const chains, unrolled = 12, 16 // the chains hide the latency, and still fit a CPU's registers
	return peak{shader: shader("ceiling_f32", invocations, chains, unrolled), params: m.peakParams(), work: 2 * invocations * chains * unrolled}
}

func (m meter) f32(ctx context.Context, c *Ceilings) (err error) {
	c.F32, err = m.rateOf(ctx, m.f32Peak())
	return err
}

func (m meter) f16(ctx context.Context, c *Ceilings) (err error) {
	const down, across, halfOne = 2, 4, 0x3c00
	info := m.device.Info()
	if len(info.Features.MatrixShapes) == 0 {
		c.F16 = c.F32
		return nil
	}
	s, subgroups := info.Features.MatrixShapes[0], max(invocations/info.Limits.SubgroupSize, 1)
	ones, err := scoria.From(m.device, slices.Repeat([]uint16{halfOne}, max(down*s.M, across*s.N)*s.K), scoria.WithUsage(memory.Weights))
	if err != nil {
		return err
	}
	c.F16, err = m.rateOf(ctx, peak{
		shader: shader("ceiling_f16", subgroups*info.Limits.SubgroupSize, down, across, s.M, s.N, s.K),
		params: m.peakParams(), work: 2 * subgroups * down * across * s.M * s.N * s.K, inputs: []memory.View{ones},
	})
	return errors.Join(err, ones.Close())
}

func (m meter) rateOf(ctx context.Context, p peak) (rate float64, err error) {
	const mostGroups = 65535
	verdict, err := scoria.New[uint32](m.device, 1)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, verdict.Close()) }()
	work := int64(p.work) * int64(p.params.Rounds)
	samples, err := m.watch.Program(ctx, m.device.Runtime(), mostGroups, func(r *pipeline.Recorder, groups int) {
		grid := pipeline.Groups(groups, 1, 1).WithWork(int64(groups) * work)
		r.Dispatch(r.Load(p.shader), grid, p.params, append([]memory.View{verdict}, p.inputs...)...)
	})
	if err != nil {
		return 0, err
	}
	var wrong [1]uint32
	if err := verdict.Read(ctx, wrong[:]); err != nil {
		return 0, err
	}
	if wrong[0] != 0 {
		return 0, fmt.Errorf("%w: its sums are wrong", vk.ErrWrongResults)
	}
	return float64(work) / samples.Best(), nil
}

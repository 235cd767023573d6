package gomlx

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapes"

	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// program is a main function, recorded on placeholders.
type program struct {
	*pipeline.Program
	main            *function
	inputs, outputs []*memory.Buffer
	// reused has for each result the input whose memory it takes, or -1.
	reused   []int
	releases []func()
	number   int64
}

func newProgram(main *function, donate []bool) (_ *program, err error) {
	p, b := &program{main: main, reused: pairDonated(main, donate)}, main.builder.backend
	for i, v := range main.parameters {
		p.inputs = append(p.inputs, memory.Placeholder(storedBytes(v.shape), memory.State, main.names[i]))
	}
	for i, v := range main.results {
		if p.outputs = append(p.outputs, memory.Placeholder(storedBytes(v.shape), memory.State, fmt.Sprint("result ", i))); p.reused[i] >= 0 {
			p.outputs[i] = p.inputs[p.reused[i]]
		}
	}
	if p.Program, err = b.device.Record(p.record); err != nil {
		p.free()
		return nil, err
	}
	p.number = b.programs.Add(1)
	b.keep(p)
	return p, nil
}

func (p *program) free() {
	_ = p.main.builder.backend.free(p) // Finalize has no place for an error
	for _, release := range p.releases {
		release()
	}
}

// pairDonated gives each result the donated parameter of its shape that it is made from most directly, as new weights are from the old.
func pairDonated(main *function, donate []bool) []int {
	const farthest = 12
	reused, free := slices.Repeat([]int{-1}, len(main.results)), map[*value]int{}
	for i, isDonated := range donate {
		if s := main.parameters[i].shape; isDonated && !s.DType.IsPacked() && s.Size() > 0 {
			free[main.parameters[i]] = i
		}
	}
	fronts := make([][]*value, len(main.results))
	for i, v := range main.results {
		fronts[i] = []*value{v}
	}
	for distance := 0; distance <= farthest && len(free) > 0; distance++ {
		for i, result := range main.results {
			if distance == farthest {
				fronts[i] = main.parameters
			}
			var next []*value
			for _, v := range fronts[i] {
				if input, isFree := free[v]; isFree && reused[i] < 0 && v.shape.Equal(result.shape) {
					reused[i] = input
					delete(free, v)
				} else if v.node != nil && reused[i] < 0 {
					next = append(next, slices.DeleteFunc(slices.Clone(v.node.inputs), func(in *value) bool { return in == nil || slices.Contains(next, in) })...)
				}
			}
			fronts[i] = next
		}
	}
	return reused
}

func viewOf(placeholder *memory.Buffer, shape shapes.Shape) tensor {
	dtype, lengths := storedForm(shape)
	return ops.NewTensor(placeholder.Range().Section(0, shape.ByteSize()), dtype, lengths...)
}

func (p *program) record(r *pipeline.Recorder) {
	e := &emitter{recording: &recording{r: r, constants: map[*value]tensor{}}, function: p.main, values: map[*value]tensor{}}
	var arguments, targets []tensor
	for i, v := range p.main.parameters {
		arguments = append(arguments, e.unpacked(viewOf(p.inputs[i], v.shape), v.shape))
	}
	e.overwritten = make([]*value, len(p.outputs))
	for i, v := range p.main.results {
		if targets = append(targets, viewOf(p.outputs[i], v.shape)); p.reused[i] >= 0 {
			e.overwritten[i] = p.main.parameters[p.reused[i]]
		}
	}
	results := e.run(arguments)
	for i, v := range p.main.results {
		results[i] = e.packed(results[i], v.shape)
	}
	e.deliver(results, targets, e.overwritten)
	p.releases = e.releases
}

// execute may put copies in the place of inputs.
func (p *program) execute(inputs []*storage) (results []compute.Buffer, err error) {
	var arguments []pipeline.Arg
	isBound := make(map[*storage]bool, len(inputs))
	for i, s := range inputs {
		// A buffer stands for one placeholder, and is overwritten only if nobody else may be reading it.
		if isBound[s] || s.users.Load() > 1 && slices.Contains(p.reused, i) {
			own, err := s.copied(p.main.parameters[i].shape)
			if err != nil {
				return nil, err
			}
			if inputs[i], err = own, s.release(); err != nil {
				return nil, err
			}
		}
		isBound[inputs[i]], arguments = true, append(arguments, pipeline.Bind(p.inputs[i], inputs[i]))
	}
	for i, v := range p.main.results {
		var s *storage
		if p.reused[i] >= 0 {
			s = inputs[p.reused[i]]
			s.users.Add(1)
		} else if s, err = p.main.builder.backend.newStorage(v.shape); err != nil {
			break
		} else {
			arguments = append(arguments, pipeline.Bind(p.outputs[i], s))
		}
		results = append(results, newBuffer(s, v.shape))
	}
	if err == nil {
		err = p.Run(background, arguments...)
	}
	if err == nil {
		return results, nil
	}
	for _, b := range results {
		err = errors.Join(err, b.Finalize())
	}
	return nil, err
}

// Plan is how one computation runs. It has the name that its builder was given.
type Plan struct {
	Name string
	pipeline.Plan
}

// Plans describes the computations of a backend that have run and are not finalized, the oldest first.
func Plans(of compute.Backend) (all []Plan, err error) {
	b, _ := of.(*backend)
	if b == nil {
		return nil, errors.New("gomlx: the backend is nil, or not Scoria's")
	}
	var programs []*program
	b.mu.Lock()
	for resource := range b.open {
		if p, isProgram := resource.(*program); isProgram {
			programs = append(programs, p)
		}
	}
	b.mu.Unlock()
	slices.SortFunc(programs, func(p, q *program) int { return cmp.Compare(p.number, q.number) })
	err = b.use(0, func() error {
		for _, p := range programs {
			if plan, err := p.Plan(); err == nil {
				all = append(all, Plan{p.main.builder.name, plan})
			} else if !errors.Is(err, memory.ErrClosed) {
				return err
			}
		}
		return nil
	})
	return all, err
}

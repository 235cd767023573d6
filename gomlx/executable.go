package gomlx

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapes"
)

// background is for the calls of package compute, which take no context.
var background = context.Background()

type executable struct {
	backend *backend
	main    *function
	// programs is apart, so that it can be freed when the executable is collected.
	programs *programs
}

// programs has one for each choice of donated inputs that has been run.
type programs struct {
	// running is held for reading while one runs.
	running sync.RWMutex
	mu      sync.Mutex
	all     map[string]*program // nil once they are freed
}

func (b *builder) Compile() (compute.Executable, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.backend.IsFinalized() {
		return nil, errFinalized
	} else if b.main.uses == nil {
		return nil, fmt.Errorf("gomlx: %s: the main function has not returned", b.name)
	}
	x := &executable{backend: b.backend, main: b.main, programs: &programs{all: map[string]*program{}}}
	runtime.AddCleanup(x, (*programs).free, x.programs)
	return x, nil
}

func (x *executable) Finalize() { x.programs.free() }

func (p *programs) free() {
	p.running.Lock()
	defer p.running.Unlock()
	for _, each := range p.all {
		each.free()
	}
	p.all = nil
}

func (x *executable) Inputs() ([]string, []shapes.Shape) {
	return slices.Clone(x.main.names), shapesOf(x.main.parameters...)
}

func (x *executable) Outputs() []shapes.Shape { return shapesOf(x.main.results...) }

// withProgram records one when it is first needed.
func (x *executable) withProgram(device compute.DeviceNum, donate []bool, work func(*program) error) error {
	defer runtime.KeepAlive(x)
	err := x.backend.use(device, func() error {
		x.programs.running.RLock()
		defer x.programs.running.RUnlock()
		p, err := x.program(donate)
		if err != nil {
			return err
		}
		return work(p)
	})
	if err != nil {
		return fmt.Errorf("gomlx: %s: %w", x.main.builder.name, err)
	}
	return nil
}

func (x *executable) program(donate []bool) (p *program, err error) {
	key := make([]byte, len(x.main.parameters))
	if len(donate) != 0 && len(donate) != len(key) {
		return nil, fmt.Errorf("it has %d parameters, and %d are said to be donated or not", len(key), len(donate))
	}
	for i, isDonated := range donate {
		if isDonated {
			key[i] = 1
		}
	}
	x.programs.mu.Lock()
	defer x.programs.mu.Unlock()
	if x.programs.all == nil {
		return nil, errors.New("the executable was finalized")
	}
	if p = x.programs.all[string(key)]; p == nil {
		if p, err = newProgram(x.main, donate); err == nil {
			x.programs.all[string(key)] = p
		}
	}
	return p, err
}

func (x *executable) Execute(given []compute.Buffer, donate []bool, device compute.DeviceNum) (results []compute.Buffer, err error) {
	inputs, inputErr := x.retain(given)
	for i, isDonated := range donate[:min(len(donate), len(given))] {
		if b, err := x.backend.bufferOf(given[i]); isDonated && err == nil {
			inputErr = errors.Join(inputErr, b.Finalize())
		}
	}
	err = x.withProgram(device, donate, func(p *program) error {
		if inputErr != nil {
			return inputErr
		}
		results, err = p.execute(inputs)
		return err
	})
	for _, s := range inputs {
		err = errors.Join(err, s.release())
	}
	return results, err
}

// retain returns what the caller must release, also after an error.
func (x *executable) retain(given []compute.Buffer) (all []*storage, _ error) {
	if len(given) != len(x.main.parameters) {
		return nil, fmt.Errorf("it has %d parameters, and is given %d buffers", len(x.main.parameters), len(given))
	}
	for i, p := range x.main.parameters {
		var s *storage
		b, err := x.backend.bufferOf(given[i])
		if err == nil && !b.shape.Equal(p.shape) {
			err = fmt.Errorf("it is %v, and its buffer %v", p.shape, b.shape)
		} else if err == nil {
			s, err = b.retain()
		}
		if err != nil {
			return all, fmt.Errorf("parameter %s: %w", x.main.names[i], err)
		}
		all = append(all, s)
	}
	return all, nil
}

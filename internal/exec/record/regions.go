package record

import (
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/memory"
)

// mostConditionBytes is the size of the widest integer.
const mostConditionBytes = 8

// If records steps that run if a condition holds, and others that run if it does not. Either body may be nil.
func (r *Recorder) If(condition memory.View, then, otherwise func()) {
	tested := r.condition("If", condition)
	if then == nil && otherwise == nil {
		r.Fail(errors.New("pipeline: If needs a body"))
	}
	if then != nil && otherwise != nil && r.Err() == nil { // the first body may change the condition
		kept := memory.Placeholder(tested.Size, memory.Scratch, "condition")
		r.Copy(kept, condition)
		tested = r.condition("If", kept)
	}
	if then != nil {
		r.region(tested, plan.Fence{Most: 1}, then)
	}
	if otherwise != nil {
		r.region(tested, plan.Fence{Most: 1, Negated: true}, otherwise)
	}
}

// While records steps that are repeated while a condition holds, at most some times.
func (r *Recorder) While(condition memory.View, most int, body func()) {
	tested := r.condition("While", condition)
	if body == nil {
		r.Fail(errors.New("pipeline: While needs a body"))
	} else if most < 1 {
		r.Fail(fmt.Errorf("pipeline: While needs a bound of at least 1 iteration, not %d", most))
	}
	r.region(tested, plan.Fence{Most: most}, body)
}

func (r *Recorder) condition(of string, v memory.View) run.Operand {
	o, err := r.bufferOperand(v, false)
	if err == nil && (o.Size == 0 || o.Size > mostConditionBytes) {
		err = fmt.Errorf("the view of %v has %d bytes, and may have 1 to %d", o.Of, o.Size, mostConditionBytes)
	}
	if err != nil {
		r.Fail(fmt.Errorf("pipeline: the condition of %s: %w", of, err))
	}
	return o
}

func (r *Recorder) region(condition run.Operand, start plan.Fence, body func()) {
	if r.Err() != nil {
		return
	}
	r.add(run.Step{Fence: &start, Operands: []run.Operand{condition}})
	body()
	end := run.Step{Fence: &plan.Fence{Ends: true, Most: start.Most}}
	if start.Most > 1 {
		end.Operands = []run.Operand{condition}
	}
	r.add(end)
}

package record

import (
	"maps"
	"slices"

	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/memory"
)

// Steps counts those so far, so that an operation can tell whether anything has come between.
func (r *Recorder) Steps() int { return len(r.steps) }

// MakeOptional drops the steps that write a temporary, which must write nothing else, if in the end no other step reads it.
func (r *Recorder) MakeOptional(temporary *memory.Buffer) {
	if r.optional == nil {
		r.optional = map[*mem.Buffer]bool{}
	}
	r.optional[(*mem.Buffer)(temporary)] = true
}

func (r *Recorder) withoutUnread(steps []run.Step) []run.Step {
	if r.optional == nil {
		return steps
	}
	unread := maps.Clone(r.optional)
	for _, s := range steps {
		for _, o := range s.Operands {
			if !o.Writes && !o.Overwrites {
				delete(unread, o.Of)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(steps), func(s run.Step) bool {
		return slices.ContainsFunc(s.Operands, func(o run.Operand) bool { return unread[o.Of] })
	})
}

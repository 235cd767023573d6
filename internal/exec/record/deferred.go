package record

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/exec/fuse"
	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/memory"
)

// deferred is work that has no steps yet.
type deferred struct {
	fuse.Step
	// after counts the steps that were recorded before it.
	after       int
	name, label string
	record      func(*fuse.Map)
}

// StopFusing makes the rest of a recording as on a device that does not fuse.
func (r *Recorder) StopFusing() { r.isUnfused = true }

// KeepResults is for a recording that is only timed or looked at. What an operation gives and nothing reads is computed all the same.
func (r *Recorder) KeepResults() { r.keepsResults = true }

// SetOptional says whether the steps that follow may go if nothing reads what they write, and returns what held before.
// Only those of built-in operations may: a user's kernel can be there to be timed, or to print.
func (r *Recorder) SetOptional(isOptional bool) (was bool) {
	was, r.isOptional = r.isOptional, isOptional
	return was
}

// Separate keeps the work that follows from being fused with what came before.
func (r *Recorder) Separate() {
	r.Defer(fuse.Step{Kind: fuse.Fence, Map: new(fuse.Map)}, "", func(*fuse.Map) {})
}

// Defer takes work that may be fused with other work. Record is called with its map as that is in the end, unless
// another step has taken the work over or nothing needs it. Inside Split it is called at once. A reduction gives its name.
func (r *Recorder) Defer(s fuse.Step, name string, record func(*fuse.Map)) {
	if r.Err() != nil {
		return
	}
	for _, result := range s.Map.Results {
		if s.Map.HasGaps(result.Operand) {
			r.noteGaps(s.Map.Operands[result.Operand].Buffer)
		}
	}
	if r.splitting || r.isUnfused {
		record(s.Map)
		return
	}
	for bytes, writes := range s.Accesses {
		if _, err := r.operand(bytes, writes); err != nil {
			r.Fail(fmt.Errorf("pipeline: %s: %w", cmp.Or(name, s.Map.Names[len(s.Map.Names)-1], "copy"), err))
		}
	}
	if r.deferred = append(r.deferred, deferred{s, len(r.steps), name, r.title.label, record}); len(r.deferred) > plan.MaxSteps {
		r.Fail(plan.ErrTooManySteps)
	}
}

// piece is what fusion sees as one step: deferred work, the steps of a Split, or a single one.
type piece struct {
	deferred  *deferred
	divisible *divisible
	steps     []run.Step
}

// pieces are in the order of their recording.
func (r *Recorder) pieces() (all []piece) {
	deferred, divisibles := r.deferred, r.divisibles
	for at := 0; ; {
		switch {
		case len(deferred) > 0 && deferred[0].after == at:
			all, deferred = append(all, piece{deferred: &deferred[0]}), deferred[1:]
		case len(divisibles) > 0 && divisibles[0].first == at:
			d := &divisibles[0]
			all, divisibles, at = append(all, piece{divisible: d, steps: r.steps[d.first:d.end]}), divisibles[1:], d.end
		case at < len(r.steps):
			all, at = append(all, piece{steps: r.steps[at : at+1]}), at+1
		default:
			return all
		}
	}
}

func (p piece) step() (s fuse.Step) {
	if p.deferred != nil {
		return p.deferred.Step
	}
	for i := range p.steps {
		if p.steps[i].IsFence() {
			s.Kind = fuse.Fence
		} else if !p.steps[i].IsOptional && s.Kind == fuse.Opaque {
			s.Kind = fuse.Kept
		}
		for _, o := range p.steps[i].Operands {
			bytes := memory.Range{Buffer: (*memory.Buffer)(o.Of), Offset: o.Offset, Size: o.Size}
			if o.Writes {
				s.Writes = append(s.Writes, bytes)
			}
			if !o.Overwrites {
				s.Reads = append(s.Reads, bytes)
			}
		}
	}
	return s
}

func isTemporary(b *memory.Buffer) bool { return run.IsTemporary((*mem.Buffer)(b)) }

// Fuse gives deferred work its steps, and drops all that nothing needs. Nothing may be recorded afterwards.
func (r *Recorder) Fuse() {
	if r.Err() != nil {
		return
	}
	pieces := r.pieces()
	program := fuse.Program{Steps: make([]fuse.Step, len(pieces)), IsTemporary: isTemporary, Bindings: r.engine.Info().Limits.StorageBindings, KeepsResults: r.keepsResults}
	for i, p := range pieces {
		program.Steps[i] = p.step()
		program.Steps[i].Origin = i
	}
	if r.Fail(checkTemporaries(program.Steps)) || r.isUnfused && r.deferred == nil {
		return
	}
	r.steps, r.divisibles, r.deferred, r.isUnfused = make([]run.Step, 0, len(r.steps)), nil, nil, true
	for _, s := range program.Fused() {
		switch p := pieces[s.Origin]; {
		case r.Err() != nil:
		case p.deferred != nil:
			r.title = title{p.deferred.label, members(s.Map, p.deferred.name)}
			p.deferred.record(s.Map)
		case p.divisible != nil:
			r.divisibles = append(r.divisibles, divisible{len(r.steps), len(r.steps) + len(p.steps), p.divisible.title, p.divisible.body})
			fallthrough
		default:
			r.steps = append(r.steps, p.steps...)
		}
	}
}

func members(m *fuse.Map, last string) []string {
	names := slices.DeleteFunc(append(slices.Clone(m.Names), last), func(name string) bool { return name == "" })
	if len(names) < 2 {
		return nil
	}
	return names
}

// checkTemporaries comes before steps are dropped and copies forwarded, which would hide the mistake.
func checkTemporaries(steps []fuse.Step) error {
	written := map[*memory.Buffer]bool{}
	for i := range steps {
		for bytes, writes := range steps[i].Accesses {
			written[bytes.Buffer] = written[bytes.Buffer] || writes
		}
		for bytes := range steps[i].Accesses {
			if isTemporary(bytes.Buffer) && !written[bytes.Buffer] {
				return fmt.Errorf("pipeline: %v is read before anything writes it", bytes.Buffer)
			}
		}
	}
	return nil
}

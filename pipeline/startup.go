package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/memory"
)

// prepareAll makes the program of every shape. The budget is checked before the programs are compiled.
func (f *Function) prepareAll(ctx context.Context, o FunctionOptions) error {
	keys := slices.Clone(f.matrix.shapes)
	if len(keys) > f.kept.maxPrograms {
		return fmt.Errorf("pipeline: the function has %d shapes, and the budget is %d programs", len(keys), f.kept.maxPrograms)
	}
	var programs []*run.Program
	for _, key := range keys {
		p, err := f.record(key, f.runtime.record)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		f.kept.byShape[key], programs = &keptProgram{Program: p, cost: p.footprint()}, append(programs, p.engine())
		f.report.Shapes = append(f.report.Shapes, f.matrix.shapeOf(key))
	}
	if need := f.kept.bytes(footprint{}); need > f.kept.maxBytes {
		return fmt.Errorf("pipeline: keeping %d shapes needs %d bytes (%s), and the budget is %d (%s)",
			len(keys), need, units.Format(need), f.kept.maxBytes, units.Format(f.kept.maxBytes))
	}
	if err := run.Compile(ctx, programs...); err != nil {
		return err
	}
	// The largest arena comes first. One that grew later would make all earlier encodings void.
	slices.SortStableFunc(keys, func(a, b shapeKey) int {
		return cmp.Compare(f.kept.byShape[b].cost.arena, f.kept.byShape[a].cost.arena)
	})
	for _, key := range keys {
		if err := f.verify(ctx, key, o); err != nil {
			return fmt.Errorf("pipeline: checking the shape %v: %w", f.matrix.shapeOf(key), err)
		}
	}
	f.counters.Captured = int64(len(keys))
	return nil
}

// verify compares a replay with a fresh recording that runs a step at a time, each from the same state.
func (f *Function) verify(ctx context.Context, key shapeKey, o FunctionOptions) error {
	replayed := f.kept.byShape[key].Program
	eager, err := f.build(ctx, key)
	if err != nil {
		return err
	}
	eager.engine().MakeSerial()
	var sample []Arg
	if o.Sample != nil {
		sample = o.Sample(f.matrix.shapeOf(key))
	}
	state, err := snapshot(ctx, writtenRanges(sample, replayed, eager))
	if err != nil {
		return err
	}
	want, err := trial(ctx, eager, sample, state)
	if err = errors.Join(err, eager.Close()); err != nil {
		return err
	}
	got, err := trial(ctx, replayed, sample, state)
	if err != nil {
		return err
	}
	if len(got) != len(want) {
		return errors.New("two recordings declare different outputs")
	}
	for i := range want {
		if at := firstDifference(got[i].bytes, want[i].bytes, o.Tolerance); at >= 0 {
			return fmt.Errorf("the replay and an eager run differ at byte %d of %v: the body records something else each time, "+
				"or a kernel reads a temporary that nothing wrote, or its sums depend on timing and need a Tolerance", got[i].Offset+int64(at), got[i].Buffer)
		}
	}
	return nil
}

// contents is a range's bytes at one moment.
type contents struct {
	memory.Range
	bytes []byte
}

func (c contents) restore(ctx context.Context) error {
	err := run.Insist(ctx, func() error { return c.Buffer.Write(ctx, c.Offset, c.bytes) })
	if err == nil {
		return nil
	}
	return run.PartlyRun(fmt.Errorf("the contents of %v could not be put back: %w", c.Buffer, err))
}

func snapshot(ctx context.Context, ranges []memory.Range) ([]contents, error) {
	all := make([]contents, len(ranges))
	for i, r := range ranges {
		all[i] = contents{r, make([]byte, r.Size)}
		if err := r.Buffer.Read(ctx, r.Offset, all[i].bytes); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// writtenRanges covers all that some programs write outside their own memory, in one range for each buffer.
func writtenRanges(args []Arg, programs ...*Program) (ranges []memory.Range) {
	numbers := map[*memory.Buffer]int{}
	for _, p := range programs {
		for b, bytes := range p.engine().Written() {
			r := memory.Range{Buffer: (*memory.Buffer)(b), Offset: bytes.First, Size: bytes.End - bytes.First}
			if at := slices.IndexFunc(args, func(a Arg) bool { return a.arg.Placeholder == b }); at >= 0 {
				r, _ = memory.RangeOf(args[at].arg.View) // the run checks it
			}
			if r.Buffer.IsPlaceholder() || r.Size < 0 {
				continue
			}
			i, seen := numbers[r.Buffer]
			if !seen {
				i, numbers[r.Buffer], ranges = len(ranges), len(ranges), append(ranges, r)
			}
			start, end := min(r.Offset, ranges[i].Offset), max(r.Offset+r.Size, ranges[i].Offset+ranges[i].Size)
			ranges[i].Offset, ranges[i].Size = start, end-start
		}
	}
	return ranges
}

// trial runs a program and returns its outputs and what it made of the state, which it puts back whatever happens.
func trial(ctx context.Context, p *Program, sample []Arg, state []contents) (results []contents, err error) {
	var ranges []memory.Range
	for _, c := range state {
		ranges = append(ranges, c.Range)
	}
	defer func() {
		for _, c := range state {
			err = errors.Join(err, c.restore(context.WithoutCancel(ctx)))
		}
	}()
	// Of two arguments for one thing, the first counts.
	args := slices.DeleteFunc(slices.Clone(sample), func(a Arg) bool { return a.arg.Port != nil && a.arg.Port.IsOutput || a.arg.HasSemaphore() })
	for _, d := range p.engine().Ports() {
		arg := run.Arg{Port: d.Port}
		if d.IsOutput {
			arg.Large = make([]byte, d.Size)
			results = append(results, contents{(*memory.Buffer)(d.Pinned).Range(), arg.Large})
		}
		args = append(args, Arg{arg})
	}
	for _, placeholder := range p.engine().Values() {
		args = append(args, Arg{run.Arg{Placeholder: placeholder, Large: make([]byte, placeholder.Size())}})
	}
	if err := p.Run(ctx, args...); err != nil {
		return nil, err
	}
	written, err := snapshot(ctx, ranges)
	return append(results, written...), err
}

// firstDifference returns the offset of the first word that differs by more than a tolerance, or -1.
func firstDifference(a, b []byte, tolerance float64) int {
	if bytes.Equal(a, b) {
		return -1
	}
	number := func(word []byte) float64 { return float64(math.Float32frombits(binary.LittleEndian.Uint32(word))) }
	for at := 0; at < max(len(a), len(b)); at += 4 {
		if at+4 > min(len(a), len(b)) {
			if bytes.Equal(a[at:], b[at:]) {
				break
			}
			return at
		}
		x, y := number(a[at:]), number(b[at:])
		near := tolerance > 0 && math.Abs(x-y) <= tolerance*max(min(math.Abs(x), math.Abs(y)), 1)
		if !near && !bytes.Equal(a[at:at+4], b[at:at+4]) {
			return at
		}
	}
	return -1
}

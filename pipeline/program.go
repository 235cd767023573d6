package pipeline

import (
	"context"
	"errors"

	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/internal/exec/run"
)

// Program is a recording that can be run any number of times. It follows its
// buffers when they move, and returns an error once one of them is closed.
type Program run.Program

func (p *Program) engine() *run.Program { return (*run.Program)(p) }

// Record runs body once and returns what it recorded, with its kernels compiled.
func (rt *Runtime) Record(body func(*Recorder)) (*Program, error) {
	return rt.build(context.Background(), body)
}

func (rt *Runtime) build(ctx context.Context, body func(*Recorder)) (*Program, error) {
	p, err := rt.record(body)
	if err == nil {
		err = run.Compile(ctx, p.engine())
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Do records body, runs it once and waits for it.
func (rt *Runtime) Do(ctx context.Context, body func(*Recorder), args ...Arg) error {
	p, err := rt.build(ctx, body)
	if err != nil {
		return err
	}
	defer p.engine().Close()
	return p.Run(ctx, args...)
}

// record compiles nothing and takes no memory, so its result needs no Close until it has run.
func (rt *Runtime) record(body func(*Recorder)) (*Program, error) {
	if err := rt.Err(); err != nil {
		return nil, err
	}
	if body == nil {
		return nil, errors.New("pipeline: the recording has no body")
	}
	p, err := record.Program(rt.engine(), func(r *record.Recorder) { body((*Recorder)(r)) })
	return (*Program)(p), err
}

// Close frees the program's memory once its runs have finished. It waits for none. Closing twice is harmless.
func (p *Program) Close() error {
	if p.engine().CheckMade() == nil {
		p.engine().Close()
	}
	return nil
}

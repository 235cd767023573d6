package record

import (
	"encoding/binary"

	"github.com/scoria-gpu/scoria/internal/exec/compile"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
	"github.com/scoria-gpu/scoria/memory"
)

// NewParams returns room for the push constants of a generated kernel.
func (r *Recorder) NewParams() ir.Params {
	room := r.engine.Info().Limits.PushConstantBytes / 4
	return ir.Params{Words: make([]uint32, 0, min(room, 16)), Room: room}
}

// LoadForm keeps any error in the recorder.
func (r *Recorder) LoadForm(form ir.Form) *compile.Kernel {
	if r.Err() != nil {
		return nil
	}
	kernel, err := r.engine.Compiler().Generated(form)
	r.Fail(err)
	return kernel
}

// DispatchForm records so many workgroups of a generated kernel. Work is as in a Grid.
func (r *Recorder) DispatchForm(form ir.Form, groups int, work int64, params ir.Params, buffers ...memory.View) {
	r.DispatchWords(r.LoadForm(form), Grid{Grid: compile.Grid{Counts: [3]int{groups, 1, 1}}, Work: work}, params.Words, buffers...)
}

// DispatchWords takes push constants of which the kernel may use only the first.
func (r *Recorder) DispatchWords(kernel *compile.Kernel, grid Grid, words []uint32, buffers ...memory.View) {
	if r.Err() != nil {
		return
	}
	push := make([]byte, 0, kernel.Module().PushBytes)
	for _, word := range words[:min(cap(push)/4, len(words))] {
		push = binary.LittleEndian.AppendUint32(push, word)
	}
	r.Fail(r.dispatch(kernel, grid, compile.Value{Bytes: push}, buffers))
}

package pipeline

import (
	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/vk"
)

// ReadOnce marks a view of which the kernel reads each byte at most once. If the bytes are in
// pinned memory and would not stay on the device, the kernel then reads them in place.
func ReadOnce(v memory.View) memory.View {
	view, _ := memory.RangeOf(v) // the recorder checks it
	return record.Promise{View: view, Once: true}
}

// Recorder collects the steps of a program. Steps take effect in the order they
// are recorded; the barriers for that are derived. The first error sticks, makes
// later calls do nothing, and is returned by whatever gave out the recorder.
// It is for one goroutine, and records nothing once its body has returned.
type Recorder record.Recorder

func (r *Recorder) engine() *record.Recorder { return (*record.Recorder)(r) }
func (r *Recorder) runtime() *Runtime        { return (*Runtime)(r.engine().Engine()) }

// Info describes the device, so that an operation can choose its kernel. Its slices must not be changed.
func (r *Recorder) Info() vk.Info {
	if r.runtime() == nil {
		return vk.Info{}
	}
	return *r.runtime().info()
}

// Err returns the first error.
func (r *Recorder) Err() error { return r.engine().Err() }

// Fail ends the recording with an error, unless that is nil. It reports whether the recording has failed.
func (r *Recorder) Fail(err error) bool { return r.engine().Fail(err) }

// Load is [Runtime.Load], with the error kept in the recorder.
func (r *Recorder) Load(s Shader) *Kernel {
	if r.Err() != nil {
		return nil
	}
	k, err := r.runtime().Load(s)
	r.Fail(err)
	return k
}

// Dispatch records a kernel. Params are its push constants (see [Kernel.CheckParams]), and buffers[i] goes to
// binding i of set 0, unless it came from [Named] or [At]. Nil skips a binding that the module lacks, perhaps
// because the compiler found it unused. Any other view there is ignored and logged, or refused by a kernel from scoria.LoadWith.
func (r *Recorder) Dispatch(k *Kernel, grid Grid, params any, buffers ...memory.View) {
	r.engine().Dispatch(k.engine(), grid.engine(), params, buffers...)
}

// Label names the steps that follow, in plans, profiles and graphics debuggers.
func (r *Recorder) Label(label string) { r.engine().Label(label) }

// Copy records a copy between two views of one size that do not overlap. A copy
// of a whole temporary usually costs nothing: its producer writes to dst instead.
func (r *Recorder) Copy(dst, src memory.View) { r.engine().Copy(dst, src) }

// Zero records the zeroing of a view whose offset and size are multiples of 4.
func (r *Recorder) Zero(v memory.View) { r.engine().Zero(v) }

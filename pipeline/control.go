package pipeline

import "github.com/scoria-gpu/scoria/memory"

// If records steps that run only if a condition holds when the run gets there, and others that run only if it does not.
// The condition is a view of 1 to 8 bytes, and holds unless all are zero. Either body may be nil. Each is called once, now.
//
// A temporary that is first written in a body, and used after it, starts as zeroes.
func (r *Recorder) If(condition memory.View, then, otherwise func(*Recorder)) {
	r.engine().If(condition, r.calling(then), r.calling(otherwise))
}

// While records steps that are repeated as long as a condition holds, and at most some times. The condition is as for
// [Recorder.If]. It is tested before each iteration, so the body should write it. Body is called once, now.
//
// What one iteration hands to the next must be in a buffer, or in a temporary that was written before the loop.
// A short loop whose buffers fit runs many iterations in each submission, and the device does not wait for the host.
func (r *Recorder) While(condition memory.View, most int, body func(*Recorder)) {
	r.engine().While(condition, most, r.calling(body))
}

func (r *Recorder) calling(body func(*Recorder)) func() {
	if body == nil {
		return nil
	}
	return func() { body(r) }
}

package pipeline

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/scoria-gpu/scoria/internal/kernel/shaders"
	"github.com/scoria-gpu/scoria/vk"
)

// SelfTest runs one tiny kernel whose answer is known, and returns [vk.ErrWrongResults] if the device gives another.
// Later calls return that verdict again, and run nothing.
func (rt *Runtime) SelfTest(ctx context.Context) error {
	if err := rt.Err(); err != nil {
		return err
	}
	if verdict := rt.engine().Verdict().Load(); verdict != nil {
		return *verdict
	}
	err := rt.runSelfTest(ctx)
	if err == nil || errors.Is(err, vk.ErrWrongResults) {
		rt.engine().Verdict().Store(&err)
	}
	return err
}

func (rt *Runtime) runSelfTest(ctx context.Context) error {
	const invocations = 64
	// With a new seed, what an earlier test left in memory cannot pass.
	seed, answers, output := rand.Uint32()|1, make([]uint32, invocations), NewOutput[uint32]("self-test")
	if err := rt.Do(ctx, func(r *Recorder) {
		kernel := r.Load(Shader{Name: "self_test", SPIRV: shaders.SPIRV("self_test")})
		r.Dispatch(kernel, Groups(1, 1, 1), struct{ Seed uint32 }{seed}, output.Declare(r, invocations))
	}, output.Into(answers)); err != nil {
		return err
	}
	for i, got := range answers {
		other := uint32(invocations - 1 - i)
		if want := seed*(other*other+1) + uint32(i); got != want {
			return fmt.Errorf("pipeline: %w: a test kernel gave %#x for %#x; update the driver of %s, or use another device", vk.ErrWrongResults, got, want, rt.info().Name)
		}
	}
	return nil
}

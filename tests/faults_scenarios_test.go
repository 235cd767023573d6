package tests

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// faultScenario closes what it makes, and returns errWrongAnswer if a call succeeds with one.
type faultScenario struct {
	name    string
	run     func(context.Context, *trial) error
	options func(*testing.T) []scoria.Option
	// These extend the fault to the calls of Open, and to those of Close.
	fromOpen, untilClosed bool
	// driver, if it is set, takes all its kinds of fault when several share the tests.
	driver share.Driver
}

var faultScenarios = []faultScenario{
	{name: "open", run: serveRequests(1), fromOpen: true},
	{name: "open a pool", run: serveRequests(1), fromOpen: true, options: withStrategy(memory.Pool(trialBudget))},
	{name: "upload", run: transfer},
	{name: "upload in place", run: transfer, options: withStrategy(memory.Unified)},
	{name: "overwrite", run: overwrite},
	{name: "compaction", run: compact, options: withStrategy(memory.Aggressive)},
	{name: "pinned memory", run: throughPinnedMemory},
	{name: "record and replay", run: replay},
	{name: "paging", run: page(2 * trialBudget)},
	{name: "a step at a time", run: page(trialBytes), options: withStrategy(memory.Conservative)},
	{name: "several submissions", run: awaitSubmissions(false), driver: share.SwiftShader},
	{name: "several submissions that nobody waits for", run: leaveSubmissions, driver: share.Lavapipe},
	{name: "device time", run: awaitSubmissions(true), driver: share.LavapipeConda},
	{name: "a loop", run: loopOnTheDevice, driver: share.Lavapipe},
	{name: "images that spill", run: throughImages, driver: share.SwiftShader},
	{name: "sets, arrays, texels and addresses", run: bindInEveryWay, driver: share.LavapipeConda},
	{name: "a kernel in Go that fails", run: failAKernel, driver: share.Lavapipe},
	{name: "moving data", run: rearrange},
	{name: "stream", run: streamRows, options: withStrategy(memory.Streaming(256 * units.KiB))},
	{name: "function on demand", run: serveRequests(3)},
	{name: "function at start-up", run: prepareAtStartUp},
	{name: "profile", run: profileARun},
	{name: "cache", run: serveRequests(1), fromOpen: true, untilClosed: true, options: withWarmCache},
	{name: "close", run: leaveWorkInFlight, untilClosed: true},
}

func withStrategy(s memory.Strategy) func(*testing.T) []scoria.Option {
	return func(*testing.T) []scoria.Option { return []scoria.Option{scoria.WithStrategy(s)} }
}

// withWarmCache gives the trials of a test one folder, so that each reads what the last has left.
func withWarmCache(t *testing.T) []scoria.Option {
	if cacheFolders[t] == "" {
		cacheFolders[t] = t.TempDir()
	}
	return []scoria.Option{scoria.WithCacheDir(cacheFolders[t])}
}

var (
	cacheFolders   = map[*testing.T]string{}
	errWrongAnswer = errors.New("a wrong answer")
	addOne         = testkernels.MixParams{Keep: 1, Add: 1}
	triple         = testkernels.MixParams{Scale: 3}
	given          = pipeline.NewInput[uint32]("given")
	returned       = pipeline.NewOutput[uint32]("returned")
)

func tripled(words []uint32) []uint32 {
	result := make([]uint32, len(words))
	triple.Apply(words, result)
	return result
}

// answer checks what a call has filled in, unless it failed.
func answer(err error, got, want []uint32) error {
	if err == nil && !slices.Equal(got, want) {
		return errWrongAnswer
	}
	return err
}

func holds(ctx context.Context, b *memory.Buffer, want []uint32) error {
	got := make([]uint32, len(want))
	return answer(b.Read(ctx, 0, units.Cast[byte](got)), got, want)
}

// inOrder stops at the first error.
func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// add starts a program that adds one to the counter. Start's error says exactly whether it did.
func (tr *trial) add(ctx context.Context, p *pipeline.Program, args ...pipeline.Arg) (pipeline.Pending, error) {
	run, err := p.Start(ctx, args...)
	if tr.partly = tr.partly || errors.Is(err, pipeline.ErrPartlyRun); err == nil {
		tr.count++
	}
	return run, err
}

func transfer(ctx context.Context, tr *trial) (err error) {
	words := testrig.Words(120*units.KiB, 2) // more than a piece of staging
	b, err := tr.Memory().NewBuffer(4*int64(len(words)), memory.BufferOptions{})
	defer func() { err = errors.Join(err, b.Close()) }()
	return inOrder(
		func() error { return err },
		func() error { return b.Write(ctx, 4, units.Cast[byte](words[1:])) },
		func() error { return holds(ctx, b, append([]uint32{0}, words[1:]...)) },
		func() error {
			return b.View(ctx, memory.ReadWrite, func(b []byte) error { copy(b, units.Cast[byte](words[:1])); return nil })
		},
		func() error { return holds(ctx, b, words) },
	)
}

// overwrite checks what a failed Write and Copy leave.
func overwrite(ctx context.Context, tr *trial) error {
	old, next := testrig.Words(trialBytes, 5), testrig.Words(trialBytes, 1)
	b, err := tr.Memory().NewBuffer(trialBytes, memory.BufferOptions{})
	if err == nil {
		err = b.Write(ctx, 0, units.Cast[byte](old))
	}
	if err != nil {
		return errors.Join(err, b.Close())
	}
	const half, margin = trialBytes / 2, 1024
	err = cmp.Or(
		b.Write(ctx, margin, units.Cast[byte](next)[margin:half]),
		memory.Copy(ctx, b.Range().Section(half, half-margin), tr.bystander.Range().Section(half, half-margin)),
	)
	tr.afterFault = append(tr.afterFault, func(ctx context.Context) error {
		got := make([]uint32, len(old))
		readErr := b.Read(ctx, 0, units.Cast[byte](got))
		for i := 0; readErr == nil && i < len(got); i++ {
			inRange := 4*i >= margin && 4*i < trialBytes-margin
			if mayBeOld := !inRange || err != nil; (!inRange || got[i] != next[i]) && (!mayBeOld || got[i] != old[i]) {
				readErr = errWrongAnswer
			}
		}
		return errors.Join(readErr, b.Close())
	})
	return err
}

// compact leaves holes in a full device, and asks for all of them at once.
func compact(ctx context.Context, tr *trial) (err error) {
	const size = 8 * units.KiB
	var buffers []*memory.Buffer
	add := func(size int64) {
		b, addErr := tr.Memory().NewBuffer(size, memory.BufferOptions{})
		buffers, err = append(buffers, b), cmp.Or(err, addErr)
	}
	for range (trialBudget - 2*trialBytes) / size {
		add(size)
	}
	last, words := buffers[len(buffers)-1], testrig.Words(size, 6)
	err = cmp.Or(err, last.Write(ctx, 0, units.Cast[byte](words)))
	for i := 0; i < len(buffers); i += 2 {
		err = cmp.Or(err, buffers[i].Close())
	}
	before := tr.Memory().Stats().Compactions
	if add(size * int64(len(buffers)/2)); err == nil && tr.Memory().Stats().Compactions == before {
		err = errors.New("the scenario did not compact")
	}
	if err == nil {
		err = holds(ctx, last, words)
	}
	for _, b := range buffers {
		err = errors.Join(err, b.Close())
	}
	return err
}

func throughPinnedMemory(ctx context.Context, tr *trial) error {
	own := make([]uint32, 1024)
	pinned, err := tr.Memory().NewPinned(4 * int64(len(own)))
	imported, importErr := tr.Memory().Import(units.Cast[byte](own))
	err = inOrder(
		func() error { return cmp.Or(err, importErr) },
		func() error { return memory.Copy(ctx, pinned, tr.bystander.Range().Section(0, pinned.Size())) },
		func() error { return memory.Copy(ctx, imported, pinned) },
		func() error {
			got, err := memory.Elements[uint32](ctx, pinned)
			return answer(err, got, testrig.Words(pinned.Size(), 1))
		},
	)
	// A Close that fails may be repeated, and only one that succeeds vouches for the memory.
	closeImport := func(context.Context) error {
		if closeErr := imported.Close(); closeErr != nil || err != nil || tr.Err() != nil {
			return closeErr
		}
		return answer(nil, own, testrig.Words(4*int64(len(own)), 1))
	}
	tr.afterFault = append(tr.afterFault, closeImport)
	return errors.Join(err, pinned.Close(), closeImport(ctx))
}

func replay(ctx context.Context, tr *trial) (err error) {
	value := pipeline.NewBinding[uint32]("value")
	p, err := tr.Record(func(r *pipeline.Recorder) {
		testrig.Mix(r, addOne, tr.counter, tr.counter)
		testrig.Mix(r, triple, value, returned.Declare(r, 1))
	})
	defer func() { err = errors.Join(err, p.Close()) }()
	for i := uint32(1); err == nil && i <= 3; i++ {
		got := make([]uint32, 1)
		var run pipeline.Pending
		if run, err = tr.add(ctx, p, value.With(i), returned.Into(got)); err == nil {
			err = answer(run.Wait(ctx), got, []uint32{3 * i})
			run.Discard()
		}
	}
	return err
}

// page adds to the counter in several steps, amid work on weights of some size.
func page(size int64) func(context.Context, *trial) error {
	words := testrig.Words(size, 3)
	return func(ctx context.Context, tr *trial) (err error) {
		weights, err := tr.Memory().NewBuffer(size, memory.BufferOptions{Source: bytes.NewReader(units.Cast[byte](words))})
		if err != nil {
			return err
		}
		if size < trialBudget { // the others come from their source each time
			if err := weights.Preload(ctx); err != nil {
				return errors.Join(err, weights.Close())
			}
		}
		const part = 32 * units.KiB
		p, err := tr.Record(func(r *pipeline.Recorder) {
			kept := memory.Placeholder(part, memory.Activations, "kept")
			testrig.Mix(r, triple, weights.Range().Section(size-part, part), kept)
			for at := int64(0); at < trialBytes; at += trialBytes / 2 {
				half := tr.counter.Range().Section(at, trialBytes/2)
				testrig.Mix(r, addOne, weights.Range().Section(at, part), half)
			}
			r.Copy(returned.Declare(r, part/4), kept)
		})
		defer func() { err = errors.Join(err, p.Close(), weights.Close()) }()
		if err != nil {
			return err
		}
		got := make([]uint32, part/4)
		run, err := tr.add(ctx, p, returned.Into(got))
		defer run.Discard()
		return answer(cmp.Or(err, run.Wait(ctx)), got, tripled(words[(size-part)/4:]))
	}
}

// addInSubmissions records a resident program that adds to each quarter of the counter in a submission of its own.
func (tr *trial) addInSubmissions() (*pipeline.Program, error) {
	const quarter = trialBytes / 4
	return tr.Record(func(r *pipeline.Recorder) {
		kernel := r.Load(pipeline.Shader{SPIRV: testkernels.Mix})
		for at := int64(0); at < trialBytes; at += quarter {
			part := tr.counter.Range().Section(at, quarter)
			r.Dispatch(kernel, pipeline.Items(quarter/4).WithWork(1e12), addOne, part, part)
		}
	})
}

// noteStopped takes back the count of a run that has started, if a later call says that it stopped.
func (tr *trial) noteStopped(err error) (stopped bool) {
	if stopped = errors.Is(err, pipeline.ErrPartlyRun); stopped {
		tr.count, tr.partly = tr.count-1, true
	}
	return stopped
}

// awaitSubmissions repeats its wait once the fault has passed, which must then succeed unless the run has stopped.
func awaitSubmissions(timed bool) func(context.Context, *trial) error {
	return func(ctx context.Context, tr *trial) (err error) {
		p, err := tr.addInSubmissions()
		defer func() { err = errors.Join(err, p.Close()) }()
		if err != nil {
			return err
		}
		var args []pipeline.Arg
		var took time.Duration
		if timed && tr.Info().Features.Timestamps {
			args, took = append(args, pipeline.DeviceTime(&took)), -1
		}
		run, err := tr.add(ctx, p, args...)
		if err != nil {
			return err
		}
		err = run.Wait(ctx)
		if err == nil && took < 0 {
			return errWrongAnswer
		}
		stopped := tr.noteStopped(err)
		tr.afterFault = append(tr.afterFault, func(ctx context.Context) error {
			again := run.Wait(ctx)
			if tr.Err() == nil && (errors.Is(again, pipeline.ErrPartlyRun) != stopped || !stopped && (again != nil || took < 0)) {
				return fmt.Errorf("%w: the second wait gave %v", errWrongAnswer, again)
			}
			return again
		})
		return err
	}
}

// loopOnTheDevice adds to the counter in the last of three gated iterations, each a submission, inside a condition that the host decides.
func loopOnTheDevice(ctx context.Context, tr *trial) (err error) {
	p, err := tr.Record(func(r *pipeline.Recorder) {
		left := memory.Placeholder(4, memory.Scratch, "left")
		testrig.Mix(r, testkernels.MixParams{Add: 3}, tr.counter, left)
		r.If(left, func(r *pipeline.Recorder) {
			r.While(left, 100, func(r *pipeline.Recorder) {
				countDown := testkernels.MixParams{Keep: 1, Add: ^uint32(0)}
				r.Dispatch(r.Load(pipeline.Shader{SPIRV: testkernels.Mix}), pipeline.Items(1).WithWork(20e9), countDown, left, left)
				r.If(left, nil, func(r *pipeline.Recorder) { testrig.Mix(r, addOne, tr.counter, tr.counter) })
			})
		}, nil)
	})
	defer func() { err = errors.Join(err, p.Close()) }()
	if err != nil {
		return err
	}
	run, err := tr.add(ctx, p)
	if err == nil {
		err = run.Wait(ctx)
		tr.noteStopped(err)
	}
	return err
}

// leaveSubmissions hears of a failure from its Read. The one that checks the recovery must not hear of it again.
func leaveSubmissions(ctx context.Context, tr *trial) error {
	p, err := tr.addInSubmissions()
	if err == nil {
		_, err = tr.add(ctx, p)
	}
	if err = errors.Join(err, p.Close()); err != nil {
		return err
	}
	got := make([]uint32, trialBytes/4)
	err = tr.counter.Read(ctx, 0, units.Cast[byte](got))
	if tr.noteStopped(err); tr.partly {
		return err
	}
	want := testrig.Words(trialBytes, 0)
	testkernels.MixParams{Keep: 1, Add: tr.count}.Apply(want, want)
	return answer(err, got, want)
}

func rearrange(ctx context.Context, tr *trial) error {
	m := tr.Memory()
	return inOrder(
		func() error { return m.SetStrategy(ctx, memory.Adaptive) }, // an earlier try may have stopped halfway
		func() error { return m.SetBudget(ctx, trialBudget/2) },
		func() error { return m.SetBudget(ctx, trialBudget) },
		func() error { return m.Expect(ctx, memory.Hints{PeakBytes: 2 * trialBytes}) },
		func() error { return m.SetStrategy(ctx, memory.Unified) },
		func() error { return holds(ctx, tr.bystander, testrig.Words(trialBytes, 1)) },
		func() error { return m.SetStrategy(ctx, memory.Adaptive) },
		func() error { return m.Trim(ctx) },
	)
}

func streamRows(ctx context.Context, tr *trial) error {
	words := testrig.Words(100*units.KiB, 4)
	stream, err := tr.Runtime().NewStream(pipeline.RowsOf(words, 64), pipeline.StreamOptions{MaxChunkRows: 128})
	if err != nil {
		return err
	}
	got := make([]uint32, len(words))
	pass := stream.NewPass(4*64, func(r *pipeline.Recorder, c pipeline.Chunk) { testrig.Mix(r, triple, c.Input, c.Output) })
	return errors.Join(answer(pass.Run(ctx, pipeline.SliceWriter(got)), got, tripled(words)), stream.Close())
}

func tripleAtShape(r *pipeline.Recorder, s pipeline.Shape) {
	testrig.Mix(r, triple, given.Declare(r, s["n"]), returned.Declare(r, s["n"]))
}

func ask(ctx context.Context, f *pipeline.Function, n, seed int) error {
	words, got := testrig.Words(4*int64(n), seed), make([]uint32, n)
	return answer(f.Run(ctx, pipeline.Shape{"n": n}, given.With(words), returned.Into(got)), got, tripled(words))
}

// serveRequests runs a shape eagerly, then captures and replays it. Requests after a failure must be right too.
func serveRequests(count int) func(context.Context, *trial) error {
	return func(ctx context.Context, tr *trial) error {
		f, err := tr.Prepare(ctx, tripleAtShape, pipeline.FunctionOptions{})
		for seed := 0; f != nil && seed < count; seed++ {
			err = errors.Join(err, ask(ctx, f, 2, seed))
		}
		return errors.Join(err, f.Close())
	}
}

// prepareAtStartUp checks a program that writes State, which it must put back.
func prepareAtStartUp(ctx context.Context, tr *trial) error {
	word := tr.counter.Range().Section(0, 4)
	f, err := tr.Prepare(ctx, func(r *pipeline.Recorder, _ pipeline.Shape) { testrig.Mix(r, addOne, word, word) },
		pipeline.FunctionOptions{Preparation: pipeline.Startup, Shapes: []pipeline.Shape{{}}})
	tr.partly = errors.Is(err, pipeline.ErrPartlyRun)
	return errors.Join(err, f.Close())
}

func profileARun(ctx context.Context, tr *trial) error {
	if tr.profiler != nil { // its Stop has failed
		_, _ = tr.profiler.Stop(ctx)
	}
	profiler, err := tr.Runtime().StartProfiler()
	if err != nil {
		return err
	}
	runErr := tr.Do(ctx, func(r *pipeline.Recorder) { r.Copy(memory.Placeholder(trialBytes, memory.Scratch, ""), tr.counter) })
	profile, err := profiler.Stop(ctx)
	if tr.profiler = profiler; err == nil && runErr == nil && (len(profile.Kernels) != 1 || profile.Kernels[0].Steps != 1) {
		return errWrongAnswer
	}
	return cmp.Or(runErr, err)
}

// leaveWorkInFlight gives Close a run and a write that nothing has waited for, and an open program.
func leaveWorkInFlight(ctx context.Context, tr *trial) error {
	p, err := tr.Record(func(r *pipeline.Recorder) { testrig.Mix(r, addOne, tr.counter, tr.counter) })
	if err == nil {
		_, err = tr.add(ctx, p)
	}
	return cmp.Or(err, tr.bystander.Write(ctx, 0, make([]byte, 4)))
}

package ops

import (
	"slices"

	"github.com/scoria-gpu/scoria/internal/exec/plan"
	"github.com/scoria-gpu/scoria/internal/kernel/fft"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// fourier is a transform of n points.
type fourier struct {
	n       int
	inverse bool

	// These are set for a limit.
	plan fft.Plan
	// halved means that n real numbers are transformed as n/2 complex ones.
	halved bool
}

// fftOperands are the most that a pass has: a result, a source and a filter.
const fftOperands = 3

// record takes batches of signals. The passes depend on the limit, since a step needs room for whole lines.
func (f fourier) record(r *pipeline.Recorder, dst, src Tensor) {
	r.Split(func(r *pipeline.Recorder, limit pipeline.Limit) {
		f, src := f.planned(r.Info(), limit, dst, src), src
		if len(f.plan.Passes) > 1 && src.liesAcross() {
			src = duplicate(r, src, src.dtype)
		}
		var filter Tensor
		if f.plan.Length > f.n {
			filter = f.chirpSpectrum(r)
		}
		if !f.splitsBatch(limit, dst, src) {
			f.recordPasses(r, dst, src, filter)
			return
		}
		// The third operand is never bound. It leaves room for the temporaries between passes.
		operands := []Tensor{dst, src, f.newSignals(r, dst, 2*f.plan.Length)}
		splitTiles(r, 2, transposeAll(operands, signalsPoints, signalsInner), func(r *pipeline.Recorder, parts []Tensor, _ []int) {
			parts = transposeAll(parts, signalsPoints, signalsInner)
			f.recordPasses(r, parts[0], parts[1], filter)
		})
	})
}

func (f fourier) planned(device vk.Info, limit pipeline.Limit, dst, src Tensor) fourier {
	across, room := dst.shape[signalsInner] > 1, min(limit.View, limit.Step/fftOperands)-plan.Granule
	// Untangling the halves takes opposite points together, which only a single pass has.
	if dst.shape[signalsParts] != src.shape[signalsParts] && f.n%2 == 0 {
		f.plan = fft.NewPlan(device, f.n/2, across, room)
		f.halved = f.plan.Length == f.n/2 && len(f.plan.Passes) == 1
	}
	if !f.halved {
		f.plan = fft.NewPlan(device, f.n, across, room)
	}
	return f
}

// liesAcross is true of signals whose outer axis is the nearer in memory, so that a pass over their columns would read them scattered.
func (t Tensor) liesAcross() bool {
	outer := t.strides[signalsOuter]
	return t.shape[signalsOuter] > 1 && outer > 0 && outer < t.strides[signalsPoints]
}

// splitsBatch is true if it pays to take a few signals at a time through all passes, so that they cross the link once.
func (f fourier) splitsBatch(limit pipeline.Limit, operands ...Tensor) bool {
	const copies = 4 // the source, the result, and two between passes
	return len(f.plan.Passes) > 1 && plan.Limit(limit).IsPaged() && copies*fft.PointBytes*int64(f.plan.Length) <= min(limit.View, limit.Step) &&
		!slices.ContainsFunc(operands, func(t Tensor) bool { return !t.canBePacked() })
}

// newSignals returns complex ones of a length, as many as another tensor has.
func (fourier) newSignals(r *pipeline.Recorder, like Tensor, length int) Tensor {
	return newTemporary(r, "a Fourier transform between passes", F32, like.shape[signalsOuter], length, like.shape[signalsInner], 2)
}

// passesOf returns those of a transform, in Stockham's order: each joins the transforms that those before it made.
func (f fourier) passesOf(lengths []int, inverse bool) (passes []fftPass) {
	done := 1
	for _, length := range lengths {
		passes = append(passes, fftPass{fourier: f, length: length, readDone: done, writeDone: done, backward: inverse, scale: 1})
		done *= length
	}
	return passes
}

func (f fourier) recordPasses(r *pipeline.Recorder, dst, src, filter Tensor) {
	passes := f.passesOf(f.plan.Passes, f.inverse)
	if filter.isGiven() {
		passes = f.convolution(passes, filter)
	}
	first, last := &passes[0], &passes[len(passes)-1]
	first.oneSided = dst.shape[signalsParts] == 1 && !f.halved
	if f.inverse {
		last.scale = 1 / float64(f.n)
	} else if f.halved {
		last.scale = 0.5
	}
	f.recordInTurn(r, passes, dst, src)
}

// convolution turns forward passes into Bluestein's method: multiply by a chirp, convolve with its conjugate, and multiply again.
// The last pass forward has the same lines as the first pass back, so the two are one.
func (f fourier) convolution(passes []fftPass, filter Tensor) []fftPass {
	lengths := slices.Clone(f.plan.Passes)
	slices.Reverse(lengths)
	middle := &passes[len(passes)-1]
	middle.filter, middle.writeDone = filter, 1
	passes = append(passes, f.passesOf(lengths, !f.inverse)[1:]...)
	first, last := &passes[0], &passes[len(passes)-1]
	first.chirpsSource, last.chirpsResult, last.conjugatesChirp = true, true, len(passes) > 1
	return passes
}

// chirpSpectrum is the filter of the convolution, with the scale of the way back.
func (f fourier) chirpSpectrum(r *pipeline.Recorder) Tensor {
	spectrum := newTemporary(r, "the spectrum of a chirp", F32, 1, f.plan.Length, 1, 2)
	passes := f.passesOf(f.plan.Passes, false)
	passes[0].chirpsSource, passes[0].conjugatesChirp, passes[0].scale = true, true, 1/float64(f.plan.Length)
	passes[len(passes)-1].writeDone = 1 // which keeps the points of each column together
	f.recordInTurn(r, passes, spectrum, Tensor{})
	return spectrum
}

func (f fourier) recordInTurn(r *pipeline.Recorder, passes []fftPass, dst, src Tensor) {
	for i, p := range passes {
		next := dst
		if i < len(passes)-1 {
			next = f.newSignals(r, dst, f.plan.Length)
		}
		if r.Err() != nil {
			return
		}
		p.record(r, next, src)
		src = next
	}
}

package ops

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/rows"
	"github.com/scoria-gpu/scoria/pipeline"
)

// RMSNorm returns x / √(mean(x²) + epsilon) × gain along the last axis, in the type of x.
// The gain is a vector as long as that axis, or the zero Tensor for none.
func RMSNorm(r *pipeline.Recorder, x, gain Tensor, epsilon float32) Tensor {
	return normalization{kind: byRMS, epsilon: epsilon}.apply(r, "RMSNorm", x, gain, Tensor{})
}

// LayerNorm returns (x − mean) / √(variance + epsilon) × gain + bias along the last axis, in the
// type of x. Gain and bias are each a vector as long as that axis, or the zero Tensor for none.
func LayerNorm(r *pipeline.Recorder, x, gain, bias Tensor, epsilon float32) Tensor {
	return normalization{kind: byDeviation, epsilon: epsilon}.apply(r, "LayerNorm", x, gain, bias)
}

// Softmax returns exp(x) / Σ exp(x) along the last axis, in the type of x. An element
// that is -Inf gives zero, even if its whole row is. NaN or +Inf makes its row NaN.
func Softmax(r *pipeline.Recorder, x Tensor) Tensor {
	return normalization{kind: byExponentials}.apply(r, "Softmax", x, Tensor{}, Tensor{})
}

// Normalize scales each row along the last axis to a Euclidean length of 1. A row of zeros stays so.
func Normalize(r *pipeline.Recorder, x Tensor) Tensor {
	return normalization{kind: byLength}.apply(r, "Normalize", x, Tensor{}, Tensor{})
}

// The kinds of shaders/normalize.comp.
const (
	byRMS = iota
	byDeviation
	byExponentials
	byLength
)

const (
	summaryWords = 4
	// fewSummaries are merged by each team that needs them, which saves a dispatch.
	fewSummaries = 256
)

type normalization struct {
	kind    int
	epsilon float32
	result  DType // if not that of x
}

func (n normalization) apply(r *pipeline.Recorder, name string, x, gain, bias Tensor) Tensor {
	operands := append([]Tensor{x}, slices.DeleteFunc([]Tensor{gain, bias}, Tensor.isAbsent)...)
	return operation(r, name, operands, func() (Tensor, error) {
		if err := n.check(operands); err != nil {
			return Tensor{}, err
		}
		y, err := newResult(r, name, cmp.Or(n.result, x.dtype), x.shape...)
		if err != nil || y.isEmpty() {
			return y, err
		}
		last := len(x.shape) - 1
		lines := asLines(last, withFewAxes(r, x, last), y)
		for _, t := range []Tensor{gain, bias} {
			if t.isGiven() {
				t = t.Broadcast(lines[0].shape...)
			}
			lines = append(lines, t)
		}
		n.record(r, append(lines, newCarry(r, lines[0], summaryWords)))
		return y, nil
	})
}

func (n normalization) check(operands []Tensor) error {
	shape := operands[0].shape
	if len(shape) == 0 {
		return errors.New("it needs an axis")
	}
	for i, t := range operands {
		if !t.dtype.isFloat() {
			return errors.New("it takes only floats")
		}
		if row := shape[len(shape)-1:]; i > 0 && !slices.Equal(t.shape, row) {
			return fmt.Errorf("a gain or bias must have the shape %v", row)
		}
	}
	return checkEpsilon(n.epsilon)
}

func checkEpsilon(epsilon float32) error {
	if !(epsilon >= 0 && epsilon <= math.MaxFloat32) {
		return fmt.Errorf("epsilon is %v, and must be finite and not negative", epsilon)
	}
	return nil
}

// record takes x, y, gain, bias and a carry. Rows that come in sections take two
// sweeps, which one Split holds so that both are always cut alike.
func (n normalization) record(r *pipeline.Recorder, operands []Tensor) {
	r.Split(func(r *pipeline.Recorder, _ pipeline.Limit) {
		splitLines(r, operands, func(r *pipeline.Recorder, parts []Tensor, s section) {
			x, carry := parts[0], parts[4]
			switch shared := shareRows(r, x); {
			case r.Err() != nil:
			case !s.isWhole():
				n.merge(r, carry, n.summarize(r, x), s.first > 0)
			case shared.pieces > 1:
				n.rescale(r, parts, n.summarize(r, x))
			default:
				n.step(shared, [4]Tensor(parts), parts[2].dtype, parts[3].dtype, false).record(r)
			}
		})
		splitLines(r, operands, func(r *pipeline.Recorder, parts []Tensor, s section) {
			if !s.isWhole() {
				n.rescale(r, parts, parts[4].Slice(lineAxis, 0, 1))
			}
		})
	})
}

// shareRows cuts rows to what the registers hold, if the variant keeps them there.
func shareRows(r *pipeline.Recorder, x Tensor) sharing {
	s := shareLines(r, rows.Normalize, x, mostSummed)
	if s.depth > 0 && s.team > 1 {
		return s.withQuads(x, s.depth)
	}
	if s.span > 4*s.team*s.depth {
		s.depth = 0
	}
	return s
}

func (n normalization) step(s sharing, operands [4]Tensor, gain, bias DType, summarized bool) lineStep {
	step := lineStep{
		sharing: s, operands: operands, inFours: 4, scalar: n.epsilon,
		constants: []int{n.kind, int(gain), int(bias), oneIf(summarized)},
	}
	if summarized {
		step.count = operands[3].lineLength()
	}
	return step
}

// summarize returns a few summaries for each row, which together cover it.
func (n normalization) summarize(r *pipeline.Recorder, x Tensor) Tensor {
	s := shareRows(r, x)
	summaries := newLines(r, x, U32, s.pieces, summaryWords)
	n.step(s, [4]Tensor{x, summaries}, 0, 0, false).record(r)
	for summaries.lineLength() > fewSummaries {
		fewer := newLines(r, x, U32, units.DivideUp(summaries.lineLength(), fewSummaries*fewSummaries), summaryWords)
		n.merge(r, fewer, summaries, false)
		summaries = fewer
	}
	return summaries
}

// merge makes one summary of each fewSummaries², which if it resumes includes the one that dst has.
func (n normalization) merge(r *pipeline.Recorder, dst, summaries Tensor, resumes bool) {
	if s := shareLines(r, rows.Normalize, summaries, mostSummed); r.Err() == nil {
		s = s.withQuads(summaries, fewSummaries*fewSummaries/4/s.team)
		s.depth = 0
		step := n.step(s, [4]Tensor{summaries, dst, 3: summaries}, 0, 0, true)
		step.resumes = resumes
		step.record(r)
	}
}

// rescale takes x, y, gain and bias. The summaries need a binding, so the last two share one.
func (n normalization) rescale(r *pipeline.Recorder, parts []Tensor, summaries Tensor) {
	x, y, gain, bias := parts[0], parts[1], parts[2], parts[3]
	gainType, biasType := gain.dtype, bias.dtype
	if bias.isGiven() {
		both := newTemporary(r, "gain and bias", F32, 2, 1, 1, x.lineLength())
		firstLine := func(t Tensor) Tensor { return t.Slice(0, 0, 1).Slice(1, 0, 1).Slice(2, 0, 1) }
		if gain.isGiven() {
			Copy(r, both.Slice(0, 0, 1), firstLine(gain))
			gainType = F32
		}
		Copy(r, both.Slice(0, 1, 2), firstLine(bias))
		gain, biasType = both.Reshape(1, 1, 1, -1), F32
	}
	n.step(shareRows(r, x), [4]Tensor{x, y, gain, summaries}, gainType, biasType, true).record(r)
}

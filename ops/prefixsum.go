package ops

import (
	"github.com/scoria-gpu/scoria/internal/kernel/rows"
	"github.com/scoria-gpu/scoria/pipeline"
)

// PrefixSum returns the running totals along an axis: element i is the sum of
// elements 0 to i. Floats give F32. Integers keep their type and wrap round.
func PrefixSum(r *pipeline.Recorder, x Tensor, axis int) Tensor {
	return operation(r, "PrefixSum", []Tensor{x}, func() (Tensor, error) {
		axis, err := x.axis(axis)
		if err != nil {
			return Tensor{}, err
		}
		y, err := newResult(r, "PrefixSum", sumType(x.dtype), x.shape...)
		if err != nil || y.isEmpty() {
			return y, err
		}
		lines := asLines(axis, withFewAxes(r, x, axis), y)
		splitLines(r, append(lines, newCarry(r, lines[0], pairWords)), func(r *pipeline.Recorder, parts []Tensor, s section) {
			scan(r, parts[0], parts[1], parts[2].Slice(lineAxis, 0, 1), s)
		})
		return y, nil
	})
}

// scan totals the pieces of each line, scans those totals, and then the pieces, so no workgroup waits for another.
// The carry has the total of the sections before this one.
func scan(r *pipeline.Recorder, x, y, carry Tensor, s section) {
	sum := reduction{kind: toSum, isExact: y.dtype.isInteger()}
	step := lineStep{sharing: shareLines(r, rows.Scan, x, mostSummed), operands: [4]Tensor{x, y}, inFours: 2, resumes: s.first > 0}
	if step.resumes {
		step.operands[3] = carry
	}
	summed := x
	if step.pieces > 1 {
		samePieces := shareLines(r, rows.Reduce, x, mostSummed)
		samePieces.span, samePieces.pieces = step.span, step.pieces
		summed = sum.foldPieces(r, lineStep{sharing: samePieces, operands: [4]Tensor{x}})
		totals := summed.firstWords()
		totals.dtype, step.operands[2] = y.dtype, newLines(r, x, y.dtype, step.pieces)
		scan(r, totals, step.operands[2], Tensor{}, section{isLast: true})
	}
	if step.record(r); !s.isLast {
		sum.fold(r, lineStep{operands: [4]Tensor{summed, carry}, resumes: step.resumes})
	}
}

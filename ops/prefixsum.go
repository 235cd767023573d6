package ops

import (
	"errors"

	"github.com/scoria-gpu/scoria/internal/kernel/rows"
	"github.com/scoria-gpu/scoria/pipeline"
)

// PrefixSum returns the running totals along an axis: element i is the sum of elements 0 to i, typed as by [Sum].
func PrefixSum(r *pipeline.Recorder, x Tensor, axis int) Tensor {
	return operation(r, "PrefixSum", []Tensor{x}, func() (Tensor, error) { return recordScan(r, "PrefixSum", rows.Sum, x, axis) })
}

// PrefixReduce is [PrefixSum] for any reduction but [ReduceMean]: element i along the axis is what [Reduce]
// gives for elements 0 to i. With [ReduceMax] that is the running maximum.
func PrefixReduce(r *pipeline.Recorder, x Tensor, how Reduction, axis int) Tensor {
	return operation(r, "PrefixReduce", []Tensor{x}, func() (Tensor, error) {
		if how == ReduceMean {
			return Tensor{}, errors.New("it has no running mean: divide a PrefixSum by the counts")
		}
		if err := how.check(); err != nil {
			return Tensor{}, err
		}
		return recordScan(r, "PrefixReduce", rows.Kind(how), x, axis)
	})
}

// mostScannedCost keeps dear element-wise work out of a scan, which may compute its terms twice.
const mostScannedCost = 48

func recordScan(r *pipeline.Recorder, name string, kind rows.Kind, x Tensor, axis int) (Tensor, error) {
	axis, err := x.axis(axis)
	if err != nil {
		return Tensor{}, err
	}
	fold, err := foldOf(r, kind, x)
	if err != nil {
		return Tensor{}, err
	}
	y, err := newResult(r, name, DType(fold.Result()), x.shape...)
	if err != nil || y.isEmpty() {
		return y, err
	}
	record := func(r *pipeline.Recorder, t terms, sides []Tensor) {
		t.split(r, append(sides, t.newCarry(r, fold)), func(r *pipeline.Recorder, part terms, sides []Tensor, s section) {
			scan(r, fold, part, sides[0], part.perLine(sides[1]), s)
		})
	}
	lineWork{name: name, axes: []int{axis}, sides: []Tensor{y}, laterSides: 2, mostCost: mostScannedCost, record: record}.deferOn(r, x)
	return y, nil
}

// scan totals the pieces of each line, scans those totals, and then the pieces, so no workgroup waits for another.
// The carry has the total of the sections before this one.
func scan(r *pipeline.Recorder, fold rows.Fold, t terms, y, carry Tensor, s section) {
	total, shared, summed := reducing{Fold: fold}, t.share(r, rows.Scan, fold), t
	var upToPieces Tensor
	if shared.pieces > 1 {
		samePieces := t.share(r, rows.Reduce, fold)
		samePieces.span, samePieces.pieces = shared.span, shared.pieces
		summed = total.foldPieces(r, reduceStep{terms: t}, samePieces)
		upToPieces = t.newPartials(r, fold, shared.pieces)
		scan(r, fold.Plain(), summed.asElements(), upToPieces, Tensor{}, section{isLast: true})
	}
	if r.Err() != nil {
		return
	}
	d := t.bind(r, shared)
	form := rows.ScanForm{Fold: fold, Output: d.side(y, true)}
	if upToPieces.isGiven() {
		form.Pieces = d.side(upToPieces, false)
	}
	if s.first > 0 {
		form.Carry = d.side(carry, false)
	}
	form.Lines = d.lines()
	if d.dispatch(form); !s.isLast {
		total.fold(r, reduceStep{terms: summed, output: carry, givesPartials: true, resumes: s.first > 0})
	}
}

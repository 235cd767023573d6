package ops

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/kernel/indexing"
	"github.com/scoria-gpu/scoria/pipeline"
)

// Combine says what [ScatterAt] makes of an element of a table and an update.
type Combine uint8

// The ways to combine. Only a sum or a product of floats depends on the order of updates that meet, which is not fixed.
const (
	CombineSet = Combine(indexing.Set) // the update; of several, that whose index comes last in row-major order
	CombineAdd = Combine(indexing.Add) // their sum, wrapped or rounded to the type each time
	CombineMul = Combine(indexing.Mul) // their product, likewise
	CombineMin = Combine(indexing.Min) // the lesser, with -0 below 0, or NaN if either is
	CombineMax = Combine(indexing.Max) // the greater, likewise
)

// ScatterAdd adds updates to a table of numbers in place, at indices of any integer type along its first axis.
// The updates have the table's type, and broadcast to the shape that [Gather] would return. Indices may repeat,
// and floats are then added in no fixed order. The update of an index out of range is dropped.
func ScatterAdd(r *pipeline.Recorder, table, indices, updates Tensor) {
	operation(r, "ScatterAdd", []Tensor{table, indices, updates}, func() (Tensor, error) {
		index, shape, err := firstAxisIndex(table, indices)
		if err = cmp.Or(err, checkDestination(table)); err != nil {
			return Tensor{}, err
		}
		switch spread := updates.Broadcast(shape...); {
		case spread.err != nil:
			return Tensor{}, fmt.Errorf("the updates do not broadcast to %v", shape)
		case !spread.isEmpty() && (table.Range().Overlaps(indices.Range()) || table.Range().Overlaps(updates.Range())):
			return Tensor{}, errors.New("the table overlaps the indices or the updates")
		}
		return Tensor{}, scatterAt(r, table, CombineAdd, updates, index)
	})
}

// ScatterAt combines updates, in place, with the elements of a table that [GatherAt] would pick by the same indices.
// The updates have the table's type, and broadcast to the shape that it would return. Indices may repeat.
// They and the updates may overlap the table, and are read first. A Bool table takes neither CombineAdd nor CombineMul.
func ScatterAt(r *pipeline.Recorder, table Tensor, how Combine, updates Tensor, indices ...Index) {
	operation(r, "ScatterAt", append([]Tensor{table, updates}, tensorsOf(indices)...), func() (Tensor, error) {
		return Tensor{}, scatterAt(r, table, how, updates, indices...)
	})
}

func (how Combine) check(r *pipeline.Recorder, dtype DType) error {
	switch computes := how == CombineAdd || how == CombineMul; {
	case how > CombineMax:
		return fmt.Errorf("the way to combine, %d, is unknown", how)
	case computes && dtype == Bool:
		return errors.New("bool has no sum or product; its maximum is or, and its minimum and")
	case computes && dtype == F64:
		return needFloat64(r)
	}
	return nil
}

func scatterAt(r *pipeline.Recorder, table Tensor, how Combine, updates Tensor, indices ...Index) error {
	l, err := newLookup(table, indices)
	if err = cmp.Or(err, checkDestination(table), how.check(r, table.dtype)); err != nil {
		return err
	}
	shape := l.values.shape
	switch l.values = updates.Broadcast(shape...); {
	case updates.dtype != table.dtype:
		return errors.New("the table and the updates must have one type")
	case l.values.err != nil:
		return fmt.Errorf("the updates do not broadcast to %v", shape)
	case table.isEmpty() || l.values.isEmpty():
		return nil
	}
	l.values = l.values.apartFrom(r, table)
	for i, t := range l.starts {
		l.starts[i] = t.apartFrom(r, table)
	}
	scattering{indexing.Combiner{How: indexing.Combine(how), Type: table.dtype.row()}}.record(r, l)
	return nil
}

// apartFrom copies a tensor that shares a word with a table, since a scatter takes whole words out for a while.
func (t Tensor) apartFrom(r *pipeline.Recorder, table Tensor) Tensor {
	words := table.Range()
	end := units.RoundUp(words.Offset+words.Size, wordBytes)
	words.Offset = units.RoundDown(words.Offset, wordBytes)
	if words.Size = end - words.Offset; !words.Overlaps(t.Range()) {
		return t
	}
	return duplicate(r, t.withoutRepeats(), t.dtype).spread(t.shape)
}

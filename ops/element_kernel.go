package ops

import (
	"slices"
	"sync/atomic"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/elements"
	"github.com/scoria-gpu/scoria/internal/mem"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

// elementFunction is what the element-wise kernel computes.
type elementFunction int

const (
	fillElements elementFunction = iota
	copyElements
	selectElements
	activateElements
	affineElements
	negElements
	absElements
	sqrtElements
	rsqrtElements
	expElements
	logElements
	sinElements
	cosElements
	tanhElements
	sigmoidElements
	floorElements
	ceilElements
	roundElements
	addElements
	subElements
	mulElements
	divElements
	powElements
	minimumElements
	maximumElements
	equalElements
	notEqualElements
	lessElements
	lessEqualElements
)

func (f elementFunction) family() *catalog.Family[elements.Tile] {
	if f == activateElements || f == powElements || f >= sqrtElements && f <= sigmoidElements {
		return elements.Curves
	}
	return elements.Plain
}

// elementJob is a function with its arguments from the host.
type elementJob struct {
	function   elementFunction
	activation Activation
	scalars    [2]uint32
	sweep      int32 // see plan.Access
}

// sweeps numbers the jobs. One that comes to zero only misses an update in place.
var sweeps atomic.Int32

// One dispatch walks so many axes of so many operands, of which the destination is the first.
const walkedAxes, walkedOperands = 4, 4

// elementParams has its axes from the innermost out.
type elementParams struct {
	Offsets [walkedOperands]uint32
	Strides [walkedAxes][walkedOperands]uint32
	Lengths [walkedAxes - 1]divisor
	Count   uint32
	Scalars [2]uint32
}

// quadAccess says how elements that follow each other lie in an operand.
type quadAccess int

const (
	scatteredAccess quadAccess = iota
	packedAccess
	repeatedAccess
)

// record computes dst from inputs that have its shape, and are either dst itself or do not overlap it.
func (job elementJob) record(r *pipeline.Recorder, dst Tensor, inputs ...Tensor) {
	if dst.isEmpty() || r.Err() != nil {
		return
	}
	operands := inMemoryOrder(append([]Tensor{dst}, inputs...))
	rank := len(operands[0].shape)
	dispatches, _ := countElements(slices.Sorted(slices.Values(operands[0].shape[:rank-1]))[:max(rank-walkedAxes, 0)])
	if affordsSteps(r, float64(dispatches), inputs...) {
		job.sweep = sweeps.Add(1)
		splitTiles(r, rank, operands, func(r *pipeline.Recorder, parts []Tensor, _ []int) {
			if !slices.Equal(parts[0].shape, operands[0].shape) {
				spareUpload(r, parts)
			}
			job.recordPart(r, parts)
		})
	}
}

// spareUpload zeroes a part of the destination that will take several dispatches. None of
// those writes all of it, so its old contents would otherwise be brought to the device.
func spareUpload(r *pipeline.Recorder, parts []Tensor) {
	dst, bytes := parts[0], parts[0].Range()
	if len(dst.shape) <= walkedAxes || len(mergeAxes(len(dst.shape), parts...)[0].shape) <= walkedAxes {
		return
	}
	if owner, _ := (*mem.Buffer)(dst.buffer).PackedFrom(); owner != nil {
		bytes = dst.buffer.Range()
	}
	mayBeUpdated := slices.ContainsFunc(parts[1:], func(t Tensor) bool { return slices.Equal(t.strides, dst.strides) })
	if !mayBeUpdated && (bytes.Offset|bytes.Size)%wordBytes == 0 && asResult(dst, bytes).Overwrites {
		r.Zero(bytes)
	}
}

// inMemoryOrder gives operands the fewest axes with which the first is walked from its start to its end.
func inMemoryOrder(operands []Tensor) []Tensor {
	rank := len(operands[0].shape)
	for axis := range rank {
		rest := operands[0].strides[axis:]
		operands = transposeAll(operands, axis, axis+slices.Index(rest, slices.Max(rest)))
	}
	return mergeAxes(rank, operands...)
}

func transposeAll(tensors []Tensor, first, second int) []Tensor {
	turned := make([]Tensor, len(tensors))
	for i, t := range tensors {
		turned[i] = t.Transpose(first, second)
	}
	return turned
}

// recordPart takes apart what one dispatch cannot do.
func (job elementJob) recordPart(r *pipeline.Recorder, operands []Tensor) {
	operands = mergeAxes(len(operands[0].shape), operands...)
	switch dst := operands[0]; {
	case r.Err() != nil:
	case endsInsideWord(dst) && dst.shape[0] > 1:
		last := dst.shape[0] - 1
		job.recordPart(r, sliceAll(operands, 0, 0, last))
		job.recordPart(r, sliceAll(operands, 0, last, last+1))
	case endsInsideWord(dst):
		last := newTemporary(r, "the last element of a buffer", dst.dtype, 1)
		job.recordPart(r, append([]Tensor{last}, operands[1:]...))
		r.Copy(dst, last)
	case len(dst.shape) > walkedAxes:
		shortest := slices.Index(dst.shape, slices.Min(dst.shape[:len(dst.shape)-1]))
		for i := range dst.shape[shortest] {
			job.recordPart(r, sliceAll(operands, shortest, i, i+1))
		}
	case job.function == copyElements && crossingAxis(dst, operands[1]) >= 0:
		dispatchTranspose(r, dst, operands[1])
	default:
		job.dispatch(r, operands)
	}
}

// bindWalk fills in the offsets and strides of the operands, and binds them.
func bindWalk(r *pipeline.Recorder, operands []Tensor, sweep int32) (p elementParams, views []memory.View) {
	for i, t := range operands {
		bytes, offset := bindSpan(r, t)
		p.Offsets[i] = offset
		for axis, stride := range t.strides {
			p.Strides[len(t.strides)-1-axis][i] = uint32(stride)
		}
		promise := record.Promise{View: bytes, Once: t.isContiguous()}
		if i == 0 {
			promise = asResult(t, bytes)
		}
		if dst := operands[0]; offset == p.Offsets[0] && t.dtype.bytes() == dst.dtype.bytes() && slices.Equal(t.strides, dst.strides) {
			promise.Sweep = sweep
		}
		views = append(views, promise)
	}
	shape := operands[0].shape
	for axis, n := range shape[1:] {
		p.Lengths[len(shape)-2-axis] = newDivisor(n)
	}
	return p, views
}

// accessTo classifies an operand for items of a width, where offset is that in its binding.
func accessTo(t Tensor, offset uint32, width int) quadAccess {
	t = mergeAxes(len(t.shape), t)[0]
	inner := len(t.shape) - 1
	switch {
	case inner > 0 && t.shape[inner]%width != 0:
		return scatteredAccess
	case t.strides[inner] == 0:
		return repeatedAccess
	case t.strides[inner] == 1 && isAlignedTo(width, offset, t.strides[:inner]...):
		return packedAccess
	}
	return scatteredAccess
}

func accessesTo(operands []Tensor, p elementParams, width int) (all [walkedOperands]quadAccess, wide bool) {
	for i := range all {
		if all[i] = repeatedAccess; i < len(operands) {
			all[i] = accessTo(operands[i], p.Offsets[i], width)
		}
	}
	return all, !slices.Contains(all[:], scatteredAccess)
}

func (job elementJob) dispatch(r *pipeline.Recorder, operands []Tensor) {
	p, views := bindWalk(r, operands, job.sweep)
	count, _ := countElements(operands[0].shape)
	v, ok := job.function.family().ChooseFirst(r, operands[0].dtype.String())
	if !ok {
		return
	}
	var types [walkedOperands]int
	narrow := false
	for i, t := range operands {
		types[i], narrow = int(t.dtype), narrow || t.dtype.bytes() < wordBytes
	}
	width := 8
	access, wide := accessesTo(operands, p, width)
	if !narrow || !wide || count%8 != 0 {
		width = 4
		access, _ = accessesTo(operands, p, width)
	}
	for len(views) < walkedOperands {
		views = append(views, spareBinding(views[0]))
	}
	p.Count, p.Scalars = uint32(count), job.scalars
	kernel := v.Load(r, v.Tile.Invocations, types[0], types[1], int(access[0]), int(access[1]), len(operands[0].shape), oneIf(count%4 != 0),
		types[2], int(access[2]), types[3], int(access[3]), int(job.function), int(job.activation), width/4, v.Tile.Items)
	r.Dispatch(kernel, pipeline.Groups(int(units.DivideUp(count, int64(v.Tile.Invocations*v.Tile.Items*width))), 1, 1), p, views...)
}

package ir

// Group numbers the workgroup in a grid of one axis, which may be of any length. Folding a long one may add a few at its end.
func (k *Kernel) Group() Value { return k.add(Group, Scalar(U32), 0) }

// Local numbers the invocation in its workgroup.
func (k *Kernel) Local() Value { return k.add(Local, Scalar(U32), 0) }

// Measure is what a coordinate counts.
type Measure uint8

// The measures.
const (
	InGrid Measure = iota
	InGroup
	OfGroup
	Groups
)

// Coordinate is for a grid of up to three axes that is not folded.
func (k *Kernel) Coordinate(m Measure, axis int) Value {
	return k.add(Coordinate, Scalar(U32), uint64(m)<<32|uint64(axis))
}

// Item numbers the invocation in the grid, and ends those from count on, which is below 2³¹. No barrier may follow.
func (k *Kernel) Item(count Value) Value {
	item := k.Group().MulAdd(N(k.Invocations), k.Local())
	k.ReturnIf(item.GreaterEqual(count))
	return item
}

// Subgroup returns one of SubgroupNumber, SubgroupCount, SubgroupLane and SubgroupSize.
func (k *Kernel) Subgroup(what Op) Value { return k.add(what, Scalar(U32), 0) }

// SubgroupReduce combines the subgroup's values by Add, Mul, Min, Max, And, Or or Xor. They are not 64-bit integers.
func (v Value) SubgroupReduce(how Op) Value { return v.k.add(SubgroupReduce, v.typ, uint64(how), v) }

// SubgroupScan combines those of the earlier lanes.
func (v Value) SubgroupScan(how Op) Value { return v.k.add(SubgroupScan, v.typ, uint64(how), v) }

// SubgroupShuffle returns the value that another lane has.
func (v Value) SubgroupShuffle(lane Value) Value {
	if v.Kind().IsWide() {
		return Join(v.Kind(), v.Low().SubgroupShuffle(lane), v.High().SubgroupShuffle(lane))
	}
	return v.k.add(SubgroupShuffle, v.typ, 0, v, lane.as(v.k, U32).Spread(1))
}

// Argument returns one of the three quads of F32 that a spliced function gets.
func (k *Kernel) Argument(i int) Value { return k.add(Argument, Quad(F32), uint64(i)) }

// Return makes the kernel such a function.
func (k *Kernel) Return(quad Value) { k.Result = quad.as(k, F32).Spread(4).id }

// Barrier waits for the workgroup, and makes its shared memory visible.
func (k *Kernel) Barrier() { k.add(Barrier, Type{}, 0) }

// inBlock builds statements whose values cannot be used afterwards. A [Var] carries one out.
func (k *Kernel) inBlock(body func()) {
	outer, inner := k.block, int32(len(k.isOpen))
	k.block, k.isOpen = inner, append(k.isOpen, true)
	body()
	k.block, k.isOpen[inner] = outer, false
}

func (k *Kernel) branch(op Op, condition Value) {
	k.add(op, Type{}, 0, condition.as(k, Bool).Spread(1))
}

// If runs statements where a scalar holds.
func (k *Kernel) If(condition Value, then func()) { k.IfElse(condition, then, func() {}) }

// IfElse runs one of two.
func (k *Kernel) IfElse(condition Value, then, otherwise func()) {
	k.branch(If, condition)
	k.inBlock(then)
	k.add(Else, Type{}, 0)
	k.inBlock(otherwise)
	k.add(EndIf, Type{}, 0)
}

// ReturnIf ends the invocation.
func (k *Kernel) ReturnIf(condition Value) { k.branch(ReturnIf, condition) }

// Loop repeats statements until they break. If a Var is used afterwards, break before setting it in a turn:
// SwiftShader spoils what a lane set in the turn in which it left, if its neighbours go on.
func (k *Kernel) Loop(body func()) {
	k.add(Loop, Type{}, 0)
	k.loops++
	k.inBlock(body)
	k.loops--
	k.add(EndLoop, Type{}, 0)
}

// BreakIf leaves the innermost loop.
func (k *Kernel) BreakIf(condition Value) {
	if k.loops == 0 {
		k.Failf("breaks outside a loop")
	}
	k.branch(BreakIf, condition)
}

// For counts in steps from a first value, while that is below an end.
func (k *Kernel) For(first Value, end, step Operand, body func(i Value)) {
	counter := k.Var(first)
	k.Loop(func() {
		i := counter.Get()
		k.BreakIf(i.GreaterEqual(end))
		body(i)
		counter.Set(i.Add(step))
	})
}

package golang

import (
	"go/token"

	"github.com/scoria-gpu/scoria/internal/kernel/dtype"
	"github.com/scoria-gpu/scoria/internal/kernel/expr"
	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

const gpuPath = modulePath + "/gpu"

// intrinsic is a call of a function of package gpu whose Go is only for the CPU. A receiver is its first argument.
type intrinsic struct {
	*compiler
	arguments []value
	result    *shape
	at        token.Pos
}

var intrinsics = map[string]func(intrinsic) []value{
	"Item": coordinate(ir.InGrid), "Local": coordinate(ir.InGroup), "Group": coordinate(ir.OfGroup), "Groups": coordinate(ir.Groups),
	"Size": func(i intrinsic) []value { return []value{naturalOf(i.k.Word(i.size[i.axis()]))} },
	"Y":    along(1), "Z": along(2),

	"Barrier": intrinsic.barrier, "Shared": intrinsic.zeroedShared, "Scratch": intrinsic.shared,

	"Lane": inSubgroup(ir.SubgroupLane), "Lanes": inSubgroup(ir.SubgroupSize), "Subgroup": inSubgroup(ir.SubgroupNumber), "Subgroups": inSubgroup(ir.SubgroupCount),
	"SubgroupSum": reduction(ir.Add), "SubgroupMin": reduction(ir.Min), "SubgroupMax": reduction(ir.Max),
	"SubgroupAll": reduction(ir.And), "SubgroupAny": reduction(ir.Or),
	"SubgroupPrefixSum": func(i intrinsic) []value {
		return i.acrossSubgroup(func(x ir.Value) ir.Value { return x.SubgroupScan(ir.Add) })
	},
	"SubgroupShuffle": func(i intrinsic) []value {
		return i.acrossSubgroup(func(x ir.Value) ir.Value { return x.SubgroupShuffle(i.arguments[2].scalar().As(ir.U32)) })
	},

	"AtomicAdd": atomic(ir.Add), "AtomicMin": atomic(ir.Min), "AtomicMax": atomic(ir.Max), "AtomicAnd": atomic(ir.And),
	"AtomicOr": atomic(ir.Or), "AtomicXor": atomic(ir.Xor), "AtomicSwap": atomic(ir.StoreBuffer), "AtomicCompareAndSwap": atomic(ir.CompareExchange),

	"ToF16": func(i intrinsic) []value {
		return []value{numberOf(i.result, expr.Raw(i.arguments[0].scalar(), dtype.F16))}
	},
	"Float32": func(i intrinsic) []value {
		return []value{numberOf(i.result, expr.Number(i.arguments[0].scalar(), dtype.F16))}
	},
}

func (i intrinsic) axis() int { return i.target(i.arguments[0], i.at).axis }

func along(axis int) func(intrinsic) []value {
	return func(i intrinsic) []value { return []value{referenceOf(i.result, reference{axis: axis})} }
}

func coordinate(m ir.Measure) func(intrinsic) []value {
	return func(i intrinsic) []value { return []value{naturalOf(i.coordinate(m, i.axis()))} }
}

// meet notes that the next instruction is one at which invocations wait for each other.
func (c *compiler) meet(at token.Pos) {
	c.meetings++
	c.mark(at)
}

func (i intrinsic) barrier() []value {
	i.meet(i.at)
	i.barriers++
	i.k.Barrier()
	i.k.BarriersOrderBuffers = true
	return nil
}

func (i intrinsic) shared() []value {
	s := i.result.element
	if i.loops > 0 || s.hasReferences || s.leaves == 0 {
		i.refuse(i.at, "shared memory is made once, and holds numbers, arrays and structs", "make it before the loop, and pass the pointer on")
	}
	i.hasShared = true
	p := i.newPlace(s, inShared, "shared memory", func(_ int, of column) store {
		kind := of.kind()
		if kind == ir.F32 { // so that atomics can take it
			kind = ir.U32
		}
		return sharedStore{i.k.NewShared(ir.Scalar(kind), of.count), kind, of.kind()}
	})
	i.sharedAt = append(i.sharedAt, len(i.k.Code))
	i.mark(i.at)
	p.stores[0].get(p.index) // which marks the call for the search for those that not all reach
	return []value{referenceOf(i.result, reference{place: p})}
}

// sharedStore keeps numbers of one kind as another.
type sharedStore struct {
	ir.Shared
	kept, seen ir.Kind
}

func (s sharedStore) get(index ir.Value) leaf                 { return leaf{Value: s.Get(index).As(s.seen)} }
func (s sharedStore) set(index ir.Value, l leaf, _ token.Pos) { s.Set(index, l.As(s.kept)) }

func (i intrinsic) zeroedShared() []value {
	pointer, k := i.shared(), i.k
	p, all := pointer[0].parts[0].to.place, i.size[0]*i.size[1]*i.size[2]
	rank := k.Word(0)
	for axis := 2; axis >= 0; axis-- {
		if i.size[axis] > 1 {
			rank = mulAdd(rank, i.size[axis], k.Coordinate(ir.InGroup, axis))
		}
	}
	for n, of := range p.columns {
		zero := func(at ir.Value) { p.stores[n].(sharedStore).Set(at, ir.N(0)) }
		if of.count <= all {
			k.If(rank.Less(ir.N(of.count)), func() { zero(rank) })
		} else {
			k.For(rank, ir.N(of.count), ir.N(all), zero)
		}
	}
	i.barrier()
	return pointer
}

func inSubgroup(what ir.Op) func(intrinsic) []value {
	return func(i intrinsic) []value {
		i.hasSubgroups = true
		return []value{naturalOf(i.k.Subgroup(what))}
	}
}

func reduction(how ir.Op) func(intrinsic) []value {
	return func(i intrinsic) []value {
		return i.acrossSubgroup(func(x ir.Value) ir.Value { return x.SubgroupReduce(how) })
	}
}

func (i intrinsic) acrossSubgroup(operation func(ir.Value) ir.Value) []value {
	i.hasSubgroups = true
	i.meet(i.at)
	return []value{numberOf(i.result, operation(i.arguments[1].scalar()))}
}

func atomic(how ir.Op) func(intrinsic) []value {
	return func(i intrinsic) []value {
		var words ir.Buffer
		p, x := i.target(i.arguments[0], i.at).place, i.arguments[len(i.arguments)-1].scalar()
		switch p.memory.space {
		case inBuffer:
			words, p.index = p.memory.buffer, p.address.in(i.k, wordBytes)
		case inShared:
			words = p.stores[0].(sharedStore).Atomics()
		default:
			i.refuse(i.at, "an atomic works on a slice parameter or on shared memory, and this is "+p.memory.name, "change it without one")
		}
		before := i.k.Var(i.k.Word(0))
		i.unlessFailed(func() {
			switch {
			case x.Kind().IsFloat():
				addFloat(words, p.index, x, before)
			case how == ir.CompareExchange:
				before.Set(words.CompareExchange(p.index, i.arguments[1].scalar().As(ir.U32), x.As(ir.U32)))
			case how == ir.StoreBuffer:
				before.Set(words.Exchange(p.index, x.As(ir.U32)))
			default:
				before.Set(words.Atomic(how, p.index, x).As(ir.U32))
			}
		})
		return []value{numberOf(i.result, before.Get().As(x.Kind()))}
	}
}

// addFloat guesses that the word is zero, and then that it is what the last try found.
func addFloat(words ir.Buffer, at, x ir.Value, before ir.Var) {
	k := x.Kernel()
	isDone := k.Var(k.Const(ir.Bool, ir.N(0)))
	k.Loop(func() {
		k.BreakIf(isDone.Get())
		guess := before.Get()
		found := words.CompareExchange(at, guess, guess.As(ir.F32).Add(x).As(ir.U32))
		before.Set(found)
		isDone.Set(found.Equal(guess))
	})
}

package ops

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/testing/seed"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/soak"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

// A chain is one recording of random operations, on random views of its inputs and of earlier results. Its model
// follows views by their indices, not their strides. Each link is held to float64 on the operands that the
// device really gave it, so the tolerances are those of single operations.
type chain struct {
	rig
	*rand.Rand
	lengths []int
	// most bounds the elements of an operand. With none, tensors have no memory and are only recorded.
	most    int
	nodes   []node
	links   []link
	mistake bool // the link in the making has one
}

// store is an input or a result, with the model of its contents.
type store struct{ array }

// node is a view of a store.
type node struct {
	*store
	shape   []int
	repeats bool
	view    func(Tensor) Tensor
	// origin turns an index into one of the store.
	origin func(index []int) []int
}

// link is an operation, which writes the elements of a node.
type link struct {
	target node
	// operation returns the target, unless it writes in place.
	operation func(r *pipeline.Recorder, in []Tensor) Tensor
	operands  []node
	want      func(in []array) reference
	inPlace   bool
	snapshot  array // of the target's store, just afterwards
}

func wholeOf(a array) node {
	return node{&store{a}, a.shape, false, func(t Tensor) Tensor { return t }, slices.Clone[[]int]}
}

func (n node) then(shape []int, view func(Tensor) Tensor, origin func(index []int) []int) node {
	return node{
		n.store, shape, n.repeats,
		func(t Tensor) Tensor { return view(n.view(t)) }, func(index []int) []int { return n.origin(origin(slices.Clone(index))) },
	}
}

func (n node) now() Tensor { return n.view(n.Tensor) }

func (n node) String() string { return fmt.Sprintf("%v%v by %v", n.dtype, n.shape, n.now().strides) }

func hostArray(dtype DType, shape []int) array {
	t := placeholder(dtype, shape...)
	return array{t, make([]byte, t.Range().Size)}
}

// values copies the node's elements as the model has them now.
func (n node) values() array {
	a := hostArray(n.dtype, n.shape)
	for index := range indices(n.shape) {
		copy(a.element(a.host, index), n.element(n.host, n.origin(index)))
	}
	return a
}

func (n node) transposed(a, b int) node {
	swap := func(s []int) []int {
		s[a], s[b] = s[b], s[a]
		return s
	}
	return n.then(swap(slices.Clone(n.shape)), func(t Tensor) Tensor { return t.Transpose(a, b-len(n.shape)) }, swap)
}

func (n node) sliced(axis, start, end int) node {
	return n.then(withLength(n.shape, axis, end-start), func(t Tensor) Tensor { return t.Slice(axis, start, end) },
		func(index []int) []int { return withLength(index, axis, index[axis]+start) })
}

func (n node) broadcast(shape []int) node {
	wide := n.then(shape, func(t Tensor) Tensor { return t.Broadcast(shape...) }, func(index []int) []int { return narrowed(index, n.shape) })
	wide.repeats = n.repeats || elementsIn(shape) > elementsIn(n.shape)
	return wide
}

func (n node) reshaped(shape []int) node {
	return n.then(shape, func(t Tensor) Tensor { return t.Reshape(shape...) }, func(index []int) []int {
		number, old := 0, make([]int, len(n.shape))
		for axis, i := range index {
			number = number*shape[axis] + i
		}
		for axis, length := range slices.Backward(n.shape) {
			old[axis], number = number%length, number/length
		}
		return old
	})
}

func withLength(shape []int, axis, n int) []int {
	return slices.Replace(slices.Clone(shape), axis, axis+1, n)
}

// narrowed gives the index from which broadcasting a shape takes an element.
func narrowed(index, shape []int) []int {
	index = slices.Clone(index[len(index)-len(shape):])
	for axis, n := range shape {
		index[axis] %= n
	}
	return index
}

func elementsIn(shape []int) float64 {
	count := 1.0
	for _, n := range shape {
		count *= float64(n)
	}
	return count
}

// fits tells whether a shape has at most some times the most elements, even if its empty axes grow.
func (c *chain) fits(times int, shape ...int) bool {
	count := 1.0
	for _, n := range shape {
		count *= float64(max(n, 1))
	}
	return c.most == 0 || count <= float64(times*c.most)
}

func oneOf[T any](c *chain, options ...T) T { return options[c.IntN(len(options))] }

func (c *chain) sometimes() bool { return c.IntN(3) == 0 }

// slips tells a maker, now and then, to make a mistake.
func (c *chain) slips() bool {
	slips := !c.mistake && c.IntN(10) == 0
	c.mistake = c.mistake || slips
	return slips
}

func (c *chain) shape(rank int) []int {
	for {
		shape := make([]int, rank)
		for axis := range shape {
			shape[axis] = oneOf(c, c.lengths...) * oneIf(c.IntN(40) > 0)
		}
		if c.fits(1, shape...) {
			return shape
		}
	}
}

// input makes a new operand, which may be a broadcast, transposed part of what it lies in.
func (c *chain) input(dtype DType, shape []int, value func([]int) float64) node {
	if len(shape) > 0 && c.fits(2, shape...) && c.IntN(2) == 0 {
		switch a, b := c.IntN(len(shape)), c.IntN(len(shape)); c.IntN(5) {
		case 4:
			return c.input(dtype, withLength(shape, a, max(2*shape[a]-1, 0)), value).stepped(a, 2)
		case 0:
			return c.input(dtype, withLength(shape, a, 1), value).broadcast(shape)
		case 1:
			before := oneOf(c, 0, 1, 8)
			return c.input(dtype, withLength(shape, a, before+shape[a]+oneOf(c, 0, 1, 8)), value).sliced(a, before, before+shape[a])
		default:
			return c.input(dtype, withLength(withLength(shape, a, shape[b]), b, shape[a]), value).transposed(a, b)
		}
	}
	if c.most == 0 {
		return wholeOf(array{Tensor: placeholder(dtype, shape...)})
	}
	return wholeOf(c.array(dtype, shape, layout{offset: oneOf(c, 0, 0, 1, 8), guards: oneOf(c, 0, 1, 64)}, value))
}

// operand is an earlier node of a type and shape, or a new one.
func (c *chain) operand(dtype DType, shape []int) node {
	for _, i := range c.Perm(len(c.nodes)) {
		if n := c.nodes[i]; n.dtype == dtype && slices.Equal(n.shape, shape) && !c.sometimes() {
			return n
		}
	}
	if dtype == Bool {
		return c.input(dtype, shape, func([]int) float64 { return float64(c.IntN(2)) })
	}
	if dtype.isInteger() {
		return c.input(dtype, shape, func([]int) float64 { return float64(c.IntN(40) - 8*oneIf(dtype.row().IsSigned())) })
	}
	return c.input(dtype, shape, random(c.Uint64(), 2))
}

// subject is the first operand of a link: if it can be, a view of an earlier node.
func (c *chain) subject(leastRank, mostRank int, dtypes ...DType) node {
	for _, i := range c.Perm(len(c.nodes)) {
		if n := c.viewed(c.nodes[i]); len(n.shape) >= leastRank && len(n.shape) <= mostRank && slices.Contains(dtypes, n.dtype) && c.IntN(2) == 0 {
			return n
		}
	}
	return c.operand(oneOf(c, dtypes...), c.shape(leastRank+c.IntN(mostRank-leastRank+1)))
}

func (c *chain) viewed(n node) node {
	rank := len(n.shape)
	if rank == 0 || c.sometimes() {
		return n
	}
	switch a, b := c.IntN(rank), c.IntN(rank); c.IntN(4) {
	case 0:
		n = n.transposed(a, b)
	case 1:
		start := c.IntN(n.shape[a]/2 + 1)
		n = n.sliced(a, start, n.shape[a]-c.IntN((n.shape[a]-start)/2+1)).stepped(a, oneOf(c, 1, 1, 2, 3))
	case 2:
		if wider := append([]int{oneOf(c, 1, 2, 3)}, n.shape...); c.fits(1, wider...) {
			n = n.broadcast(wider)
		}
	default:
		shape := slices.Clone(n.shape)
		c.Shuffle(rank, func(i, j int) { shape[i], shape[j] = shape[j], shape[i] })
		if rank > 1 && c.sometimes() {
			shape = append(shape[2:], shape[0]*shape[1])
		}
		if other := n.reshaped(shape); other.now().err == nil || n.now().isContiguous() {
			n = other
		}
	}
	return c.viewed(n)
}

func (l link) record(r *pipeline.Recorder) {
	in := make([]Tensor, len(l.operands))
	for i, n := range l.operands {
		in[i] = n.now()
	}
	if result := l.operation(r, in); !l.inPlace && r.Err() == nil {
		if result.dtype != l.target.dtype || !slices.Equal(result.shape, l.target.shape) {
			r.Fail(fmt.Errorf("the result is %v, not %v", result, l.target))
		}
		l.target.Tensor = result
	}
}

var errOnlyRecorded = errors.New("only recorded")

// onlyRecords compiles nothing.
func (g rig) onlyRecords(body func(*pipeline.Recorder)) error {
	_, err := g.Record(func(r *pipeline.Recorder) {
		recorderOf(r).KeepResults()
		body(r)
		recorderOf(r).Fuse()
		r.Fail(errOnlyRecorded)
	})
	if errors.Is(err, errOnlyRecorded) {
		return nil
	}
	return err
}

// grow adds a link, unless it has a mistake, which must be refused with the shapes.
func (c *chain) grow(maker func(*chain) link) (refused bool) {
	c.mistake = false
	l := maker(c)
	if c.mistake {
		require.ErrorContains(c.t, c.onlyRecords(func(r *pipeline.Recorder) {
			for _, l := range append(c.links, l) {
				l.record(r)
			}
		}), l.operands[0].now().String(), "%v", l.operands)
		return true
	}
	if c.fits(4, l.target.shape...) {
		l.snapshot = c.array(l.target.dtype, l.target.store.shape, layout{}, nil)
		if c.links = append(c.links, l); elementsIn(l.target.shape) > 0 { // or emptiness would spread
			c.nodes = append(c.nodes, l.target, l.operands[0])
		}
	}
	return false
}

// isTame is true of values on which the tolerances hold.
func isTame(a array) bool {
	for index := range indices(a.shape) {
		if !(math.Abs(a.at(index...)) < 1e4) {
			return false
		}
	}
	return true
}

// runKeeping takes the snapshots of some links.
func (c *chain) runKeeping(fuses bool, isKept func(link int) bool) {
	c.run(func(r *pipeline.Recorder) {
		if !fuses {
			recorderOf(r).StopFusing()
		}
		for i, l := range c.links {
			if l.record(r); isKept(i) {
				Copy(r, l.snapshot.Tensor, l.target.Tensor)
			}
		}
	})
}

// check runs the chain, and returns how many links had operands to judge them by.
func (c *chain) check(fuses bool) (judged int) {
	c.runKeeping(fuses, func(int) bool { return true })
	for number, l := range c.links {
		in, tame, model, got := make([]array, len(l.operands)), true, l.target.array, l.snapshot
		for i, n := range l.operands {
			in[i] = n.values()
			tame = tame && isTame(in[i])
		}
		require.NoError(c.t, got.buffer.Read(c.t.Context(), 0, got.host))
		if !l.inPlace {
			model = hostArray(model.dtype, model.shape)
		}
		want := l.want(in)
		for index := range indices(l.target.shape) {
			at := l.target.origin(index)
			if copy(model.element(model.host, at), got.element(got.host, at)); !tame {
				continue
			}
			value, bound := want(index)
			if bound > 0 {
				bound += roundoff(got.dtype) * max(math.Abs(value), 0x1p-14)
			}
			if x := got.at(at...); !(math.Abs(x-value) <= bound) && fmt.Sprint(x) != fmt.Sprint(castTo(got.dtype, F32, value)) {
				c.t.Fatalf("link %d of %v: element %v of %v is %v, not %v ± %v", number, l.operands, index, l.target, x, value, bound)
			}
		}
		for index := range indices(model.shape) {
			if !slices.Equal(model.element(model.host, index), got.element(got.host, index)) {
				c.t.Fatalf("link %d of %v wrote element %v, outside %v", number, l.operands, index, l.target)
			}
		}
		l.target.host, judged = model.host, judged+oneIf(tame)
	}
	return judged
}

// poisoner returns a program that leaves NaN in the arena where temporaries will be.
func (g rig) poisoner(bytes int) *pipeline.Program {
	nans := g.array(F32, []int{bytes / wordBytes}, layout{}, nil)
	p, err := g.Record(func(r *pipeline.Recorder) {
		arena := newTemporary(r, "poison", F32, nans.shape...)
		r.Copy(arena, nans.Tensor)
		r.Copy(nans.Tensor, arena)
	})
	require.NoError(g.t, err)
	g.t.Cleanup(func() { require.NoError(g.t, p.Close()) })
	return p
}

// chainSetting is a device and the sizes of a chain on it.
type chainSetting struct {
	name    string
	driver  share.Driver
	lengths []int
	most    int
	minimal bool
	// under, if it is set, comes with a budget that the largest operands exceed.
	under *memory.Strategy
}

var (
	shortAxes, longAxes = []int{1, 1, 2, 3, 4, 5, 8, 16, 17, 32}, []int{1, 2, 3, 8, 33, 64, 130, 1000, 4100}
	// SwiftShader compiles many times as slowly, and so repeats only one of these, which the seed picks.
	chainSettings = []chainSetting{
		{name: "short", driver: lavapipe, lengths: shortAxes, most: 4096},
		{name: "minimal", driver: lavapipe, lengths: shortAxes, most: 4096, minimal: true},
		{name: "adaptive", driver: lavapipe, lengths: longAxes, most: 32768, under: new(memory.Adaptive)},
		{name: "long", driver: lavapipeConda, lengths: longAxes, most: 16384},
		{name: "conservative", driver: lavapipeConda, lengths: longAxes, most: 32768, under: new(memory.Conservative)},
		{name: "streaming", driver: lavapipeConda, lengths: longAxes, most: 32768, under: new(memory.Streaming(chainBudget / 4))},
	}
)

const chainBudget = 96 << 10

// chains returns a function that gives the same chain each time, with a link from each maker, on memory of its own.
func (s chainSetting) chains(t *testing.T, makers []func(*chain) link) func() (c *chain, refused int) {
	var options []scoria.Option
	poison := 1 << 20
	if s.minimal {
		options = append(options, scoriatest.Simulate(t, scoriatest.Minimal))
	}
	if s.under != nil {
		options, poison = append(options, scoria.WithBudget(chainBudget), scoria.WithStrategy(*s.under)), chainBudget/4
	}
	g, drawn := newRig(t, options...), seed.Of(t)
	return func() (c *chain, refused int) {
		c = &chain{rig: g, Rand: rand.New(rand.NewPCG(drawn, 0)), lengths: s.lengths, most: s.most}
		for len(c.links) < len(makers) {
			refused += oneIf(c.grow(makers[len(c.links)]))
		}
		require.NoError(t, c.poisoner(poison).Run(t.Context()))
		return c, refused
	}
}

// try judges a chain fused, and then unfused.
func (s chainSetting) try(t *testing.T, makers []func(*chain) link) (refused, judged int) {
	next := s.chains(t, makers)
	for _, fuses := range []bool{true, false} {
		c, mistakes := next()
		refused, judged = refused+mistakes, judged+c.check(fuses)
	}
	return refused, judged
}

// With few results kept, most never reach memory, and so cannot be judged. They must be what the unfused steps give.
func TestFusedChainsEqualUnfusedOnes(t *testing.T) {
	const links = 12
	kinds := slices.Concat(elementLinkMakers, []func(*chain) link{concatLink, fillLink, copyLink, updateLink, intoLink(elementLinkMakers...)})
	for round := range soak.Pick(1, 20) {
		for i, s := range chainSettings {
			if !soak.On() && !share.Drivers[i%len(share.Drivers)].IsCoveredHere() {
				continue
			}
			t.Run(fmt.Sprint(s.name, "/", round), func(t *testing.T) {
				dealer, makers := rand.New(rand.NewPCG(seed.Of(t), 1)), make([]func(*chain) link, links)
				for j := range makers {
					makers[j] = kinds[dealer.IntN(len(kinds))]
				}
				next, isKept := s.chains(t, makers), func(link int) bool { return link%3 == 2 }
				fused, _ := next()
				fused.runKeeping(true, isKept)
				unfused, _ := next()
				unfused.runKeeping(false, isKept)
				for j, l := range unfused.links {
					want, got := l.snapshot, fused.links[j].snapshot
					require.NoError(t, errors.Join(want.buffer.Read(t.Context(), 0, want.host), got.buffer.Read(t.Context(), 0, got.host)))
					for at := range indices(want.shape) {
						if !slices.Equal(want.element(want.host, at), got.element(got.host, at)) && !(math.IsNaN(want.at(at...)) && math.IsNaN(got.at(at...))) {
							t.Fatalf("link %d of %v: element %v is %v, and unfused %v", j, l.operands, at, got.at(at...), want.at(at...))
						}
					}
				}
			})
		}
	}
}

// Each round has every setting, and deals every kind of link among them from a shuffled pack.
func TestRandomChains(t *testing.T) {
	rounds := soak.Pick(1, 20)
	if swiftShader.InUse() {
		rounds = soak.Pick(1, 4)
	}
	dealer := rand.New(rand.NewPCG(seed.Shared(t), 0))
	onSwiftShader := dealer.IntN(len(chainSettings))
	chainLinks := max(8, units.DivideUp(len(allLinkMakers), len(chainSettings)))
	var refused, judged, chains int
	for round := range rounds {
		var pack []func(*chain) link
		for len(pack) < chainLinks*len(chainSettings) {
			for _, i := range dealer.Perm(len(allLinkMakers)) {
				pack = append(pack, allLinkMakers[i])
			}
		}
		for i, s := range chainSettings {
			if isRepeated := swiftShader.InUse() && i == onSwiftShader; !soak.On() && !s.driver.IsCoveredHere() && !isRepeated {
				continue
			}
			t.Run(fmt.Sprint(s.name, "/", round), func(t *testing.T) {
				mistakes, links := s.try(t, pack[i*chainLinks:][:chainLinks])
				refused, judged, chains = refused+mistakes, judged+links, chains+1
			})
		}
	}
	t.Logf("%d links judged, and %d mistakes refused", judged, refused)
	require.GreaterOrEqual(t, judged, chains)
}

// These can only be recorded. What cannot be done must be refused, and soon.
func TestRandomLinksOfHugeShapes(t *testing.T) {
	soak.Only(t)
	inShareOf(t, lavapipe)
	drawn := seed.Of(t)
	for number := range uint64(300) {
		c := &chain{rig: newRig(t), Rand: rand.New(rand.NewPCG(drawn, number)), lengths: []int{1, 2, 3, 64, 1 << 12, 1 << 20, 1 << 28, math.MaxInt / 4}}
		l := oneOf(c, allLinkMakers...)(c)
		if err := c.onlyRecords(l.record); err != nil || c.mistake {
			require.ErrorContains(t, err, "ops: ", "link %d", number)
		}
	}
}

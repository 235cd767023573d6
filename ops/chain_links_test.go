package ops

import (
	"cmp"
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/pipeline"
)

// linkMakers each draw an operation with its operands and its reference.
var linkMakers = []func(*chain) link{
	unaryLink, binaryLink, selectLink, castLink, concatLink, fillLink, copyLink, gatherLink, scatterLink,
	padLink, reverseLink, gatherAtLink, scatterAtLink, dynamicSliceLink,
	reductionLink, reductionLink, scanLink, topKLink, normLink, matMulLink, finishedProductLink, rotaryLink, attentionLink,
	sortLink, compactLink, histogramLink,
	fftLink,
	reduceLink, prefixReduceLink, fedReductionLink,
	convLink, poolLink,
	integerLink, functionLink, curveLink, arithmeticLink, predicateLink, bitcastLink, iotaLink, randomLink,
}

var allLinkMakers = append([]func(*chain) link{
	intoLink(linkMakers...), intoLink(elementLinkMakers...), intoLink(elementLinkMakers...), updateLink, updateLink,
	regionLink, regionLink,
}, linkMakers...)

// elementLinkMakers give the results that Into computes again in their destination.
var elementLinkMakers = []func(*chain) link{
	unaryLink, binaryLink, binaryLink, selectLink, castLink,
	integerLink, functionLink, curveLink, curveLink, arithmeticLink, predicateLink, bitcastLink, iotaLink, randomLink,
}

var floatTypes = []DType{F32, F32, F16, BF16}

const mostChainAxes = 6

func resultNode(dtype DType, shape []int) node {
	return wholeOf(array{Tensor: placeholder(dtype, shape...)})
}

// axis returns an axis, and a way to name it.
func (c *chain) axis(x node) (axis, named int) {
	rank := len(x.shape)
	if axis = c.IntN(rank); c.slips() {
		return axis, oneOf(c, rank, -rank-1, math.MaxInt, math.MinInt)
	}
	return axis, axis - rank*c.IntN(2)
}

// length is n, which an operand must have along an axis that does not broadcast.
func (c *chain) length(n int) int { return n + oneIf(c.slips()) }

// narrower is a shape that broadcasts to another.
func (c *chain) narrower(shape []int) []int {
	shape = slices.Clone(shape[c.IntN(len(shape)+1)*oneIf(c.sometimes()):])
	for axis, n := range shape {
		if n > 1 && c.slips() {
			shape[axis]++
		} else if c.IntN(5) == 0 {
			shape[axis] = 1
		}
	}
	return shape
}

// mixing is a type that may meet another in arithmetic.
func (c *chain) mixing(dtype DType) DType {
	switch slips := c.slips(); {
	case dtype.row().IsFloat() != slips:
		return oneOf(c, floatTypes...)
	case slips:
		return I32
	}
	return dtype
}

// partner is mixing for an operation that takes F64 too.
func (c *chain) partner(dtype DType) DType {
	if dtype = c.mixing(dtype); dtype.isFloat() && c.Info().Features.Float64 && c.IntN(5) == 0 {
		return F64
	}
	return dtype
}

// elementTypes has those twice that all operations take, so that results still feed them.
func (c *chain) elementTypes() []DType {
	return append(c.computable(plainTypes), F32, F16, BF16, I32, U32)
}

func (c *chain) activation() (Activation, func(float64) float64) {
	if c.slips() {
		return oneOf(c, SiLU+1, math.MaxUint8), nil
	}
	if c.sometimes() {
		return ReLU, func(x float64) float64 { return max(x, 0) }
	}
	return Identity, func(x float64) float64 { return x }
}

func (c *chain) epsilon() float32 {
	if c.slips() {
		return float32(oneOf(c, -1, math.NaN(), math.Inf(1)))
	}
	return normEpsilon
}

func (a array) spreadAt(index []int) float64 { return a.at(narrowed(index, a.shape)...) }

// exactly is the reference of arithmetic that wraps or is rounded once.
func exactly(dtype DType, value func(index []int) float64) reference {
	return func(index []int) (float64, float64) {
		if x := value(index); dtype.row().IsFloat() {
			return x, 2 * min(roundoff(dtype), roundoff(F32)) * math.Abs(x)
		}
		return castTo(dtype, I32, value(index)), 0
	}
}

func unaryLink(c *chain) link {
	x := c.subject(0, mostChainAxes, c.computable(append([]DType{F64}, floatTypes...))...)
	a, activate := c.activation()
	return link{
		target: resultNode(x.dtype, x.shape), operands: []node{x},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { return Activate(r, Neg(r, in[0]), a) },
		want: func(in []array) reference {
			return exactly(x.dtype, func(i []int) float64 { return activate(-in[0].at(i...)) })
		},
	}
}

func mixedType(a, b DType) DType {
	switch {
	case a == b:
		return a
	case a == F64 || b == F64:
		return F64
	}
	return F32
}

func binaryLink(c *chain) link {
	x := c.subject(0, mostChainAxes, c.elementTypes()...)
	y, kind := c.operand(c.partner(x.dtype), c.narrower(x.shape)), c.IntN(4)
	if x.dtype == Bool {
		kind |= 2 // it has an order, and no arithmetic
	}
	dtype := []DType{mixedType(x.dtype, y.dtype), U32}[kind/3]
	return link{
		target: resultNode(dtype, x.shape), operands: []node{x, y},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor {
			return []binaryOperation{Sub, Mul, Maximum, Greater}[kind](r, in[0], in[1])
		},
		want: func(in []array) reference {
			return exactly(dtype, func(i []int) float64 {
				a, b := in[0].at(i...), in[1].spreadAt(i)
				return []float64{a - b, a * b, max(a, b), float64(oneIf(a > b))}[kind]
			})
		},
	}
}

func selectLink(c *chain) link {
	x := c.subject(0, mostChainAxes, c.elementTypes()...)
	y, condition := c.operand(c.partner(x.dtype), c.narrower(x.shape)), c.indices(c.narrower(x.shape), 2)
	if !c.mistake && c.IntN(2) == 0 {
		condition = c.operand(oneOf(c, Bool, Bool, I8, U64), condition.shape)
	}
	return link{
		target: resultNode(mixedType(x.dtype, y.dtype), x.shape), operands: []node{x, y, condition},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { return Select(r, in[2], in[0], in[1]) },
		want: func(in []array) reference {
			return func(i []int) (float64, float64) { return in[oneIf(in[2].spreadAt(i) == 0)].spreadAt(i), 0 }
		},
	}
}

func castLink(c *chain) link {
	x, dtype := c.subject(0, mostChainAxes, c.elementTypes()...), oneOf(c, c.elementTypes()...)
	if c.slips() {
		dtype = oneOf(c, 0, Q4_0, math.MaxUint8)
	} else if dtype == x.dtype && x.now().isContiguous() {
		return copyLink(c) // the result would share the memory
	}
	return link{
		target: resultNode(dtype, x.shape), operands: []node{x},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { return Cast(r, in[0], dtype) },
		want: func(in []array) reference {
			return func(i []int) (float64, float64) { return castTo(dtype, x.dtype, in[0].at(i...)), 0 }
		},
	}
}

func concatLink(c *chain) link {
	x := c.subject(1, mostChainAxes, c.elementTypes()...)
	axis, named := c.axis(x)
	y := c.operand(x.dtype, withLength(x.shape, axis, oneOf(c, 0, 1, 3, x.shape[axis])))
	return link{
		target: resultNode(x.dtype, withLength(x.shape, axis, x.shape[axis]+y.shape[axis])), operands: []node{x, y},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { return Concat(r, named, in...) },
		want: func(in []array) reference {
			return func(i []int) (float64, float64) {
				if past := i[axis] - x.shape[axis]; past >= 0 {
					return in[1].at(withLength(i, axis, past)...), 0
				}
				return in[0].at(i...), 0
			}
		},
	}
}

// destination repeats no element, but by mistake.
func (c *chain) destination(leastRank int, dtypes ...DType) node {
	for {
		x := c.subject(leastRank, mostChainAxes, dtypes...)
		if !x.repeats {
			if elementsIn(x.shape) > 0 && c.slips() {
				return x.broadcast(append([]int{2}, x.shape...))
			}
			return x
		}
	}
}

func fillLink(c *chain) link {
	x, value := c.destination(0, c.elementTypes()...), 7.0
	if x.dtype == Bool {
		value = 1
	}
	if !x.dtype.row().IsFloat() && c.slips() {
		_, beyond := x.dtype.row().Range()
		value = oneOf(c, 0.5, beyond, math.NaN(), math.Inf(-1))
	}
	return link{
		target: x, operands: []node{x}, inPlace: true,
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { Fill(r, in[0], value); return in[0] },
		want:      func([]array) reference { return func([]int) (float64, float64) { return value, 0 } },
	}
}

func copyLink(c *chain) link {
	dst := c.destination(0, c.elementTypes()...)
	src := c.operand(oneOf(c, dst.dtype, oneOf(c, c.elementTypes()...)), c.narrower(dst.shape))
	if len(dst.shape) > 0 && dst.shape[0] > 1 && !c.mistake && c.sometimes() {
		dst, src = dst.sliced(0, 1, dst.shape[0]), dst.sliced(0, 0, dst.shape[0]-1)
	}
	return link{
		target: dst, operands: []node{dst, src}, inPlace: true,
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { Copy(r, in[0], in[1]); return in[0] },
		want: func(in []array) reference {
			return func(i []int) (float64, float64) { return castTo(dst.dtype, src.dtype, in[1].spreadAt(i)), 0 }
		},
	}
}

// keptIn makes a link put its result in a node of the same type and shape.
func (l link) keptIn(dst node) link {
	last := len(l.operands)
	return link{
		target: dst, operands: append(slices.Clip(l.operands), dst), inPlace: true,
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor {
			l.operation(r, in[:last:last]).Into(r, in[last])
			return in[last]
		},
		want: func(in []array) reference { return l.want(in[:last:last]) },
	}
}

// intoLink keeps a result in a view that mostly has strides, and may share memory with the operands.
func intoLink(makers ...func(*chain) link) func(*chain) link {
	return func(c *chain) link {
		l := oneOf(c, makers...)(c)
		if c.mistake || l.inPlace || !c.fits(4, l.target.shape...) {
			return l
		}
		for tries := 0; ; tries++ {
			if dst := c.operand(l.target.dtype, l.target.shape); !dst.repeats && (tries > 2 || !dst.now().isContiguous()) {
				return l.keptIn(dst)
			}
		}
	}
}

// updateLink is x = f(x, ...), or the same with the transpose of a square x as its destination.
func updateLink(c *chain) link {
	for {
		l := oneOf(c, unaryLink, binaryLink, binaryLink, selectLink, integerLink, functionLink, curveLink, normLink, scanLink)(c)
		x := l.operands[0]
		if c.mistake {
			return l
		}
		if last := len(x.shape) - 1; last > 0 && x.shape[0] == x.shape[last] && c.sometimes() {
			x = x.transposed(0, last)
		}
		if !x.repeats && x.dtype == l.target.dtype {
			return l.keptIn(x)
		}
	}
}

// indices are mostly below n.
func (c *chain) indices(shape []int, n int) node {
	dtype := oneOf(c, I32, U32)
	if c.slips() {
		dtype = F32
	}
	return c.input(dtype, shape, func([]int) float64 { return float64(c.IntN(min(n, 9000)+2) - oneIf(dtype == I32)) })
}

func (c *chain) picks(table node) node {
	shape := []int{oneOf(c, 0, 1, 2, 5), oneOf(c, 1, 3)}[:c.IntN(3)]
	return c.indices(shape, table.shape[0])
}

func gatherLink(c *chain) link {
	table := c.subject(1, 4, everyLineDType...)
	picks, dtype := c.picks(table), oneOf(c, table.dtype, F32, F16)
	return link{
		target: resultNode(dtype, slices.Concat(picks.shape, table.shape[1:])), operands: []node{table, picks},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { return GatherAs(r, in[0], in[1], dtype) },
		want: func(in []array) reference {
			return func(i []int) (float64, float64) {
				if row := int(in[1].at(i[:len(picks.shape)]...)); row >= 0 && row < table.shape[0] {
					return castTo(dtype, table.dtype, in[0].at(append([]int{row}, i[len(picks.shape):]...)...)), 0
				}
				return 0, 0
			}
		},
	}
}

func scatterLink(c *chain) link {
	table := c.destination(1, F32, I32, U32)
	picks := c.picks(table)
	updates := c.input(table.dtype, c.narrower(slices.Concat(picks.shape, table.shape[1:])), func([]int) float64 { return float64(c.IntN(9)) })
	return link{
		target: table, operands: []node{table, picks, updates}, inPlace: true,
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { ScatterAdd(r, in[0], in[1], in[2]); return in[0] },
		want: func(in []array) reference {
			return func(i []int) (float64, float64) {
				terms := []float64{in[0].at(i...)}
				for pick := range indices(picks.shape) {
					if in[1].at(pick...) == float64(i[0]) {
						terms = append(terms, in[2].spreadAt(slices.Concat(pick, i[1:])))
					}
				}
				return reducedLine(toSum, table.dtype, terms)
			}
		},
	}
}

func reductionLink(c *chain) link {
	x, kind := c.subject(1, mostChainAxes, everyLineDType...), c.IntN(len(reductions))
	axis, named := c.axis(x)
	c.mistake = c.mistake || x.shape[axis] == 0 && kind > toMean
	return link{
		target: resultNode(reducedType(kind, x.dtype), slices.Delete(slices.Clone(x.shape), axis, axis+1)), operands: []node{x},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { return reductions[kind](r, in[0], named) },
		want:      func(in []array) reference { return reducedLines(kind, in[0], axis) },
	}
}

func scanLink(c *chain) link {
	x := c.subject(1, mostChainAxes, everyLineDType...)
	axis, named := c.axis(x)
	return link{
		target: resultNode(sumType(x.dtype), x.shape), operands: []node{x},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { return PrefixSum(r, in[0], named) },
		want: func(in []array) reference {
			return alongLines(in[0], axis, true, func(line []float64) ([]float64, []float64) { return runningSums(x.dtype, line) })
		},
	}
}

func topKLink(c *chain) link {
	x, wantsIndices := c.subject(1, mostChainAxes, everyLineDType...), c.IntN(2)
	last := len(x.shape) - 1
	k := c.IntN(min(x.shape[last], oneOf(c, 8, 100, x.shape[last])) + 1)
	target := resultNode([]DType{x.dtype, U32}[wantsIndices], withLength(x.shape, last, k))
	if c.slips() {
		k = oneOf(c, -1, x.shape[last]+1, math.MaxInt, math.MinInt)
	}
	return link{
		target: target, operands: []node{x},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor {
			values, places := TopK(r, in[0], k)
			return []Tensor{values, places}[wantsIndices]
		},
		want: func(in []array) reference {
			return alongLines(in[0], last, true, func(line []float64) (places, _ []float64) {
				for i := range line {
					places = append(places, float64(i))
				}
				slices.SortStableFunc(places, func(a, b float64) int { return cmp.Compare(line[int(b)], line[int(a)]) })
				slices.SortFunc(line, func(a, b float64) int { return cmp.Compare(b, a) })
				return [][]float64{line, places}[wantsIndices], nil
			})
		},
	}
}

func normLink(c *chain) link {
	x, kind := c.subject(1, mostChainAxes, floatTypes...), c.IntN(byLength+1)
	last, operands, epsilon := len(x.shape)-1, []node{x}, float32(0)
	if kind <= byDeviation {
		epsilon = c.epsilon()
		for range kind + 1 {
			operands = append(operands, c.operand(c.mixing(F32), []int{c.length(x.shape[last])}))
		}
	}
	return link{
		target: resultNode(x.dtype, x.shape), operands: operands,
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor {
			in = append(in, Tensor{}, Tensor{})
			return normalized(r, kind, in[0], in[1], in[2], epsilon)
		},
		want: func(in []array) reference {
			in = append(in, array{}, array{})
			return normalizedRows(kind, in[0], in[1], in[2])
		},
	}
}

func matMulLink(c *chain) link {
	a := c.subject(1, 5, floatTypes...)
	last := len(a.shape) - 1
	k, n, batch := a.shape[last], c.shape(1)[0], a.shape[:max(last-1, 0)]
	if !c.fits(16, append([]int{n}, a.shape...)...) {
		n = 3
	}
	b := c.operand(c.mixing(F32), append(c.narrower(batch), n, c.length(k)))
	b = b.transposed(len(b.shape)-2, len(b.shape)-1)
	shape, dtype := withLength(a.shape, last, n), oneOf(c, floatTypes...)
	bias, residual := c.operand(c.mixing(F32), []int{c.length(n)}), c.operand(c.mixing(F32), c.narrower(shape))
	activation, activate := c.activation()
	fuses := c.mistake || c.sometimes()
	return link{
		target: resultNode(dtype, shape), operands: []node{a, b, bias, residual},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor {
			options := []MatMulOption{WithResult(dtype), WithActivation(activation), WithBias(in[2]), WithResidual(in[3])}
			return MatMul(r, in[0], in[1], options[:2+2*oneIf(fuses)]...)
		},
		want: func(in []array) reference {
			return func(i []int) (float64, float64) {
				var sum, after float64
				if fuses {
					sum, after = in[2].at(i[last]), in[3].spreadAt(i)
				}
				size, inA, inB := math.Abs(sum)+math.Abs(after), slices.Clone(i), append(narrowed(i[:len(batch)], b.shape[:len(b.shape)-2]), 0, i[last])
				for j := range k {
					inA[last], inB[len(inB)-2] = j, j
					term := in[0].at(inA...) * in[1].at(inB...)
					sum, size = sum+term, size+math.Abs(term)
				}
				return activate(sum) + after, float64(k+3) * 0x1p-23 * size
			}
		},
	}
}

// finishedProductLink keeps nothing between a product and the work on its result, so that they can be fused.
func finishedProductLink(c *chain) link {
	product := matMulLink(c)
	if c.mistake {
		return product
	}
	shape, last := product.target.shape, len(product.operands)
	least := c.operand(product.target.dtype, shape[c.IntN(len(shape)+1):])
	return link{
		target: product.target, operands: append(product.operands, least),
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor {
			return Maximum(r, Neg(r, product.operation(r, in)), in[last])
		},
		want: func(in []array) reference {
			want := product.want(in)
			return func(i []int) (float64, float64) {
				value, bound := want(i)
				return max(-value, in[last].spreadAt(i)), bound
			}
		},
	}
}

func rotaryLink(c *chain) link {
	x := c.subject(3, mostChainAxes, floatTypes...)
	leading := len(x.shape) - 2
	positions := c.operand(U32, c.narrower(x.shape[:leading]))
	o := c.rotation(min(x.shape[leading+1]/oneOf(c, 2, 4), 64), oneOf(c, PairHalves, PairAdjacent))
	if c.slips() {
		o.Pairing = PairAdjacent + 1
	}
	return link{
		target: resultNode(x.dtype, x.shape), operands: []node{x, positions},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor { return Rotary(r, in[0], in[1], o.Rotation) },
		want: func(in []array) reference {
			return func(i []int) (float64, float64) { return o.of(in[0], i, in[1].spreadAt(i[:leading]), x.dtype) }
		},
	}
}

func attentionLink(c *chain) link {
	q := c.subject(4, 4, floatTypes...)
	batch, heads, queries, dim := q.shape[0], q.shape[1], q.shape[2], q.shape[3]
	kvHeads, keys := max(oneOf(c, 1, heads), 1), c.shape(1)[0]
	if !c.fits(16, append([]int{keys}, q.shape...)...) {
		keys = 3
	}
	k := c.operand(c.mixing(F32), []int{batch, kvHeads, keys, dim})
	// The bound counts on a score's roundings being independent, which those of equal terms are not.
	for dim > 1 && q.now().strides[3] == 0 && k.now().strides[3] == 0 && elementsIn(k.shape) > 0 {
		k = c.operand(k.dtype, k.shape)
	}
	v, lengths := c.operand(F32, withLength(k.shape, 2, c.length(keys))), c.operand(U32, []int{c.length(batch)})
	causal, scale := c.sometimes(), float32(0.25)
	if c.mistake = c.mistake || dim > maxAttentionDim; c.slips() {
		scale = float32(oneOf(c, math.NaN(), math.Inf(1)))
	}
	return link{
		target: resultNode(F32, []int{batch, queries, heads, dim}), operands: []node{q, k, v, lengths},
		operation: func(r *pipeline.Recorder, in []Tensor) Tensor {
			return Attention(r, in[0], in[1], in[2], AttentionOptions{Scale: scale, Causal: causal, Lengths: in[3]})
		},
		want: func(in []array) reference {
			return func(i []int) (want, bound float64) {
				kvHead, seen := i[2]/(heads/kvHeads), min(keys, int(in[3].at(i[0])))
				if causal {
					seen = min(seen, keys-queries+i[1]+1)
				}
				scores, largest := make([]float64, max(seen, 0)), 0.0
				for key := range scores {
					var size float64
					for d := range dim {
						term := in[0].at(i[0], i[2], i[1], d) * in[1].at(i[0], kvHead, key, d) * float64(scale)
						scores[key], size = scores[key]+term, size+math.Abs(term)
					}
					largest = max(largest, size)
				}
				weights, _ := normalizedRow(byExponentials, scores)
				for key, weight := range weights {
					term := weight * in[2].at(i[0], kvHead, key, i[3])
					want, bound = want+term, bound+0x1p-21*(4+largest)*math.Abs(term)
				}
				return want, bound
			}
		},
	}
}

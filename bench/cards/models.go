package main

import (
	"fmt"

	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// These cases repeat the steps of package models, with the options that it fuses.

type decoder struct {
	name                                           string
	width, hidden, heads, kvHeads, dim, vocabulary int
	// weights are the types and precisions that it is read at. Between them, the models have every type.
	weights []weights
}

type weights struct {
	dtype     ops.DType
	precision precision
}

var decoders = []decoder{
	{"135m", 576, 1536, 9, 3, 64, 49152, []weights{{ops.F16, exact}, {ops.Q8_0, toInt8}, {ops.Q4_0, exact}, {ops.Q5_0, toInt8}}},
	{"1b", 2048, 8192, 32, 8, 64, 128256, []weights{{ops.F16, toF16}, {ops.Q8_0, toF16}, {ops.Q4_K, exact}, {ops.Q6_K, toInt8}, {ops.Q4_1, toF16}, {ops.Q5_1, toInt8}, {ops.Q5_K, exact}}},
	{"8b", 4096, 14336, 32, 8, 128, 128256, []weights{{ops.Q4_0, toInt8}, {ops.Q4_K, toInt8}, {ops.Q6_K, toF16}, {ops.Q5_0, toF16}, {ops.Q5_K, toInt8}}},
}

const (
	promptTokens = 512
	cacheTokens  = 4096
	epsilon      = 1e-5
)

func modelCases() (all []testCase) {
	for _, d := range decoders {
		for phase, tokens := range []int{promptTokens, 1} {
			name := d.name + []string{"-prompt", "-decode"}[phase]
			for _, w := range d.weights {
				all = append(all, d.products(name, tokens, w)...)
			}
			all = append(all, d.attend(name, tokens, ops.F32, exact), d.attend(name, tokens, ops.F16, toF16), d.rest(name, tokens))
		}
		for _, w := range d.weights {
			all = append(all, d.products(d.name+"-batch", mostVectors, w)[0])
		}
	}
	return append(all, encoderCases()...)
}

func (p precision) options() []ops.MatMulOption {
	return map[precision][]ops.MatMulOption{toF16: {ops.AllowF16()}, toInt8: {ops.AllowF16(), ops.AllowInt8()}}[p]
}

// layerProduct takes [m, k] through weights of [n, k].
func layerProduct(name string, first ops.DType, w weights, m, n, k int, fused func(in input, b ops.Tensor) []ops.MatMulOption) testCase {
	c := productCase(fmt.Sprintf("%s-%s-%s", name, typeName(w.dtype), w.precision), typeName(first), typeName(w.dtype), m, n, k, w.precision)
	c.record = func(r *pipeline.Recorder, in input) {
		b := in(w.dtype, n, k).T()
		ops.MatMul(r, in(first, m, k), b, append(fused(in, b), w.precision.options()...)...)
	}
	return c
}

func (d decoder) products(name string, tokens int, w weights) []testCase {
	hidden := ops.F32
	if w.precision != exact && tokens > mostVectors {
		hidden = ops.F16
	}
	normed := func(in input, _ ops.Tensor) []ops.MatMulOption {
		return []ops.MatMulOption{ops.WithRMSNorm(in(ops.F32, d.width), epsilon)}
	}
	gated := func(in input, b ops.Tensor) []ops.MatMulOption {
		return append(normed(in, b), ops.WithActivation(ops.SiLU), ops.WithGate(b), ops.WithResult(hidden))
	}
	added := func(in input, _ ops.Tensor) []ops.MatMulOption {
		return []ops.MatMulOption{ops.WithResidual(in(ops.F32, tokens, d.width))}
	}
	down := layerProduct(name+"-down", hidden, w, tokens, d.width, d.hidden, added)
	down.peer.first = "f32" // llama.cpp keeps it so, and ggml rounds only f32 to 8 bits
	all := []testCase{
		layerProduct(name+"-qkv", ops.F32, w, tokens, (d.heads+2*d.kvHeads)*d.dim, d.width, normed),
		layerProduct(name+"-up", ops.F32, w, tokens, d.hidden, d.width, gated),
		down,
	}
	if w == d.weights[0] {
		all = append(all, layerProduct(name+"-out", ops.F32, w, tokens, d.width, d.heads*d.dim, added))
		if tokens == 1 {
			all = append(all, layerProduct(name+"-head", ops.F32, w, tokens, d.vocabulary, d.width, normed))
		}
	}
	return all
}

func (d decoder) attend(name string, tokens int, cache ops.DType, p precision) testCase {
	c := attentionCase(fmt.Sprint(name, "-attention-", p), typeName(cache), d.heads, d.kvHeads, tokens, cacheTokens, d.dim, p)
	c.record = func(r *pipeline.Recorder, in input) {
		k, v := in(cache, 1, d.kvHeads, cacheTokens, d.dim), in(cache, 1, d.kvHeads, cacheTokens, d.dim)
		options := ops.AttentionOptions{Causal: true, Positions: in(ops.U32, 1), Rows: in(ops.U32, 1), AllowF16: p != exact}
		ops.Attention(r, in(ops.F32, 1, tokens, d.heads, d.dim).Transpose(1, 2), k, v, options)
	}
	return c
}

// rest is the steps that are no products: the embedding, the rotation, and picking a token.
func (d decoder) rest(name string, tokens int) testCase {
	return testCase{name: name + "-rest", record: func(r *pipeline.Recorder, in input) {
		for _, w := range d.weights {
			ops.GatherAs(r, in(w.dtype, 1024, d.width), in(ops.U32, tokens), ops.F32)
		}
		cache := func() ops.Tensor { return in(ops.F16, 1, d.kvHeads, cacheTokens, d.dim) }
		heads := func(n int) ops.Tensor { return in(ops.F32, 1, tokens, n, d.dim) }
		ops.RotaryIntoCache(r, heads(d.heads), heads(d.kvHeads), heads(d.kvHeads),
			ops.Rotation{Table: in(ops.U32, d.dim/2, 2), Pairing: ops.PairAdjacent},
			ops.CacheUpdate{Keys: cache(), Values: cache(), Starts: in(ops.U32, 1), Lengths: in(ops.U32, 1), Rows: in(ops.U32, 1)})
		logits := in(ops.F32, 1, d.vocabulary)
		ops.ArgMax(r, logits, 1)
		ops.TopK(r, logits, 40)
		ops.TopK(r, logits, 4096) // so many are sorted in pieces, and merged
	}}
}

// encoderCases are all-MiniLM-L6-v2 on a batch of texts.
func encoderCases() []testCase {
	const texts, tokens, width, inner, heads, dim = 32, 128, 384, 1536, 12, 32
	linear := func(name string, n, k int, more func(input) ops.MatMulOption) testCase {
		return layerProduct("minilm-"+name, ops.F32, weights{ops.F32, exact}, texts*tokens, n, k, func(in input, _ ops.Tensor) []ops.MatMulOption {
			return []ops.MatMulOption{ops.WithBias(in(ops.F32, n)), more(in)}
		})
	}
	activated := func(a ops.Activation) func(input) ops.MatMulOption {
		return func(input) ops.MatMulOption { return ops.WithActivation(a) }
	}
	added := func(in input) ops.MatMulOption { return ops.WithResidual(in(ops.F32, texts*tokens, width)) }
	attend := attentionCase("minilm-attention-exact", "f32", heads, heads, tokens, tokens, dim, exact)
	attend.record = func(r *pipeline.Recorder, in input) {
		all := in(ops.F32, texts, tokens, 3*heads, dim).Transpose(1, 2)
		third := func(i int) ops.Tensor { return all.Slice(1, i*heads, (i+1)*heads) }
		ops.Attention(r, third(0), third(1), third(2), ops.AttentionOptions{Lengths: in(ops.U32, texts)})
	}
	rest := testCase{name: "minilm-rest", record: func(r *pipeline.Recorder, in input) {
		ops.Normalize(r, ops.LayerNorm(r, in(ops.F32, texts*tokens, width), in(ops.F32, width), in(ops.F32, width), epsilon))
	}}
	return []testCase{linear("qkv", 3*width, width, activated(0)), linear("up", inner, width, activated(ops.GELU)), linear("down", width, inner, added), attend, rest}
}

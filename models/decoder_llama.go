package models

import (
	"fmt"

	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// fewVectors is how many a product takes through the weights at once, without matrix units.
const fewVectors = 8

// llama is the network: its weights, and the steps that they make.
type llama struct {
	llamaConfig
	precision             Precision
	embedding, norm, head ops.Tensor
	blocks                []llamaBlock
}

// llamaBlock is a layer. The norms of heads are zero tensors in a model without them.
type llamaBlock struct {
	// qkv is the rows of queries, keys and values in turn: one matrix, unless their types differ.
	qkv                               []projection
	project                           projection
	attentionNorm, queryNorm, keyNorm ops.Tensor
	feedNorm, gate, up, down          ops.Tensor
	rotation                          ops.Rotation
}

// projection is a matrix, and the option that adds its bias if it has one.
type projection struct {
	weights ops.Tensor
	bias    []ops.MatMulOption
}

func (m *llama) projected(r *pipeline.Recorder, x ops.Tensor, p projection, option ops.MatMulOption) ops.Tensor {
	return m.product(r, x, p.weights, append([]ops.MatMulOption{option}, p.bias...)...)
}

// product multiplies the rows of x by weights as a file holds them.
func (m *llama) product(r *pipeline.Recorder, x, weights ops.Tensor, options ...ops.MatMulOption) ops.Tensor {
	if m.precision >= F16 {
		options = append(options, ops.AllowF16())
	}
	if m.precision == Int8 {
		options = append(options, ops.AllowInt8())
	}
	return ops.MatMul(r, x, weights.T(), options...)
}

func (m *llama) normed(gain ops.Tensor) ops.MatMulOption {
	return ops.WithRMSNorm(gain, float32(m.epsilon))
}

// remember puts the keys and values of x [sequences × tokens, width] in a layer's cache, and returns its queries.
func (m *llama) remember(r *pipeline.Recorder, b llamaBlock, x ops.Tensor, cache ops.CacheUpdate) ops.Tensor {
	sequences := cache.Starts.Shape()[0]
	var qkv []ops.Tensor
	for _, p := range b.qkv {
		joined := m.projected(r, x, p, m.normed(b.attentionNorm))
		for first, end := 0, 0; end < p.weights.Shape()[0]; first = end {
			heads := []int{m.heads, m.kvHeads, m.kvHeads}[len(qkv)]
			end += heads * m.headDim
			qkv = append(qkv, joined.Slice(1, first, end).Reshape(sequences, -1, heads, m.headDim))
		}
	}
	if m.headNorms {
		qkv[0], qkv[1] = ops.RMSNorm(r, qkv[0], b.queryNorm, float32(m.epsilon)), ops.RMSNorm(r, qkv[1], b.keyNorm, float32(m.epsilon))
	}
	return ops.RotaryIntoCache(r, qkv[0], qkv[1], qkv[2], b.rotation, cache)
}

// attend returns [sequences × tokens, heads × dim].
func (m *llama) attend(r *pipeline.Recorder, queries ops.Tensor, cache ops.CacheUpdate) ops.Tensor {
	options := ops.AttentionOptions{Causal: true, Positions: cache.Starts, Rows: cache.Rows, AllowF16: m.precision >= F16}
	return ops.Attention(r, queries.Transpose(1, 2), cache.Keys, cache.Values, options).Reshape(-1, m.heads*m.headDim)
}

// feedForward is the rest of a layer after its attention.
func (m *llama) feedForward(r *pipeline.Recorder, b llamaBlock, x, attended ops.Tensor) ops.Tensor {
	x = m.projected(r, attended, b.project, ops.WithResidual(x))
	norm, silu := m.normed(b.feedNorm), ops.WithActivation(ops.SiLU)
	result := ops.F32
	if m.precision >= F16 && r.Err() == nil && x.Shape()[0] > fewVectors {
		result = ops.F16 // matrix units would take another pass to round it
	}
	var hidden ops.Tensor
	if b.gate.DType() == b.up.DType() {
		hidden = m.product(r, x, b.up, norm, silu, ops.WithGate(b.gate.T()), ops.WithResult(result))
	} else {
		hidden = ops.Mul(r, m.product(r, x, b.gate, norm, silu), m.product(r, x, b.up, norm))
	}
	return m.product(r, hidden, b.down, ops.WithResidual(x))
}

// through takes x through whole layers, from first on, for each of which there is a cache.
func (m *llama) through(r *pipeline.Recorder, x ops.Tensor, first int, caches []ops.CacheUpdate) ops.Tensor {
	for i, cache := range caches {
		b := m.blocks[first+i]
		r.Label(fmt.Sprint("layer ", first+i))
		x = m.feedForward(r, b, x, m.attend(r, m.remember(r, b, x, cache), cache))
	}
	return x
}

// fill takes x through the last layers as far as the final one's cache, which is all that later tokens need of them.
// It returns that layer's input and queries.
func (m *llama) fill(r *pipeline.Recorder, x ops.Tensor, caches []ops.CacheUpdate) (input, queries ops.Tensor) {
	last := len(caches) - 1
	input = m.through(r, x, m.layers-len(caches), caches[:last])
	r.Label(fmt.Sprint("layer ", m.layers-1))
	return input, m.remember(r, m.blocks[m.layers-1], input, caches[last])
}

// logits takes x through the last layers and the head, and returns [tokens, vocabulary] for the tokens that pick leaves.
func (m *llama) logits(r *pipeline.Recorder, x ops.Tensor, caches []ops.CacheUpdate, pick func(ops.Tensor) ops.Tensor) ops.Tensor {
	x, queries := m.fill(r, x, caches)
	x = m.feedForward(r, m.blocks[m.layers-1], pick(x), pick(m.attend(r, queries, caches[len(caches)-1])))
	r.Label("head")
	return m.product(r, x, m.head, m.normed(m.norm))
}

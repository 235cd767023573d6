package models

import (
	"fmt"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// bert turns tokens into a vector for each.
type bert struct {
	config                  encoderConfig
	prefix                  string // of the names of its tensors
	words, positions, kinds ops.Tensor
	norm                    affine
	layers                  []bertLayer
}

type bertLayer struct{ queryKeyValue, attended, attendedNorm, up, down, downNorm affine }

// affine is the parameters of a linear layer or of a LayerNorm.
type affine struct{ weight, bias ops.Tensor }

func loadBERT(l *loader, c encoderConfig) *bert {
	prefix, names := encoderArchitectures[c.Architecture].prefix, encoderArchitectures[c.Architecture].layer
	if !l.files.Has(prefix + "embeddings.word_embeddings.weight") {
		prefix = ""
	}
	linear := func(outputs, inputs int, names ...string) affine {
		var weights, biases []checkpoint.Tensor
		for _, name := range names {
			weights, biases = append(weights, l.find(name+".weight", outputs, inputs)), append(biases, l.find(name+".bias", outputs))
		}
		return affine{l.joined(weights...), l.joined(biases...)}
	}
	norm := func(name string) affine {
		if l.files.Has(name + ".gamma") { // as in Google's first models
			return affine{l.tensor(name+".gamma", c.Width), l.tensor(name+".beta", c.Width)}
		}
		return affine{l.tensor(name+".weight", c.Width), l.tensor(name+".bias", c.Width)}
	}

	b := &bert{
		config:    c,
		prefix:    prefix,
		words:     l.tensor(prefix+"embeddings.word_embeddings.weight", c.Vocabulary, c.Width),
		positions: l.tensor(prefix+"embeddings.position_embeddings.weight", c.Positions, c.Width),
		norm:      norm(prefix + "embeddings.LayerNorm"),
	}
	if c.TokenTypes != 0 {
		b.kinds = l.tensor(prefix+"embeddings.token_type_embeddings.weight", c.TokenTypes, c.Width)
	}
	for i := 0; i < c.Layers && l.err == nil; i++ {
		at := fmt.Sprintf("%s%s.%d.", prefix, names.list, i)
		b.layers = append(b.layers, bertLayer{
			queryKeyValue: linear(c.Width, c.Width, at+names.query, at+names.key, at+names.value),
			attended:      linear(c.Width, c.Width, at+names.attended),
			attendedNorm:  norm(at + names.attendedNorm),
			up:            linear(c.InnerWidth, c.Width, at+names.up),
			down:          linear(c.Width, c.InnerWidth, at+names.down),
			downNorm:      norm(at + names.downNorm),
		})
	}
	return b
}

// record takes tokens, positions and kinds of [texts, tokens] and lengths of [texts], and returns [texts, tokens, width].
func (b *bert) record(r *pipeline.Recorder, tokens, positions, kinds, lengths ops.Tensor) ops.Tensor {
	c, texts, count := b.config, tokens.Shape()[0], tokens.Shape()[1]
	linear := func(x ops.Tensor, a affine, fused ...ops.MatMulOption) ops.Tensor {
		return ops.MatMul(r, x, a.weight.T(), append(fused, ops.WithBias(a.bias))...)
	}
	norm := func(x ops.Tensor, a affine) ops.Tensor { return ops.LayerNorm(r, x, a.weight, a.bias, c.Epsilon) }

	x := ops.Add(r, ops.GatherAs(r, b.words, tokens, ops.F32), ops.GatherAs(r, b.positions, positions, ops.F32))
	if c.TokenTypes != 0 {
		x = ops.Add(r, x, ops.GatherAs(r, b.kinds, kinds, ops.F32))
	}
	x = norm(x.Reshape(-1, c.Width), b.norm)
	for _, layer := range b.layers {
		heads := linear(x, layer.queryKeyValue).Reshape(texts, count, 3*c.Heads, -1).Transpose(1, 2)
		third := func(i int) ops.Tensor { return heads.Slice(1, i*c.Heads, (i+1)*c.Heads) }
		attended := ops.Attention(r, third(0), third(1), third(2), ops.AttentionOptions{Lengths: lengths}).Reshape(-1, c.Width)
		x = norm(linear(attended, layer.attended, ops.WithResidual(x)), layer.attendedNorm)
		inner := linear(x, layer.up, ops.WithActivation(encoderActivations[c.Activation]))
		x = norm(linear(inner, layer.down, ops.WithResidual(x)), layer.downNorm)
	}
	return x.Reshape(texts, count, c.Width)
}

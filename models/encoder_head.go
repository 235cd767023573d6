package models

import (
	"math"
	"slices"

	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
)

// pooling gives the share of token i in a text's vector, when the tokens from first to before end count.
type pooling func(i, first, end float64) float64

// poolings are sums of the tokens' vectors by their shares, but for max, which takes every token that has a share.
var poolings = map[string]pooling{
	"cls":                  func(i, first, _ float64) float64 { return max(0, 1-(i-first)) },
	"lasttoken":            func(i, _, end float64) float64 { return max(0, 2-(end-i)) },
	"max":                  func(_, _, _ float64) float64 { return 1 },
	"mean":                 func(_, first, end float64) float64 { return 1 / (end - first) },
	"mean_sqrt_len_tokens": func(_, first, end float64) float64 { return 1 / math.Sqrt(end-first) },
	"weightedmean":         func(i, first, end float64) float64 { return 2 * (i + 1) / ((end - first) * (first + 1 + end)) },
}

// fill writes the shares of a text's tokens. One token always counts.
func (share pooling) fill(shares []float32, unpooled int) {
	first := min(unpooled, len(shares)-1)
	for i := first; i < len(shares); i++ {
		shares[i] = float32(share(float64(i), float64(first), float64(len(shares))))
	}
}

type tensorFunc = func(r *pipeline.Recorder, x ops.Tensor) ops.Tensor

func activate(a ops.Activation) tensorFunc {
	return func(r *pipeline.Recorder, x ops.Tensor) ops.Tensor { return ops.Activate(r, x, a) }
}

const (
	torchIdentity = "torch.nn.modules.linear.Identity"
	torchSigmoid  = "torch.nn.modules.activation.Sigmoid"
	torchTanh     = "torch.nn.modules.activation.Tanh"
)

// headActivations are named as sentence-transformers saves them, and as people write them.
var headActivations = map[string]tensorFunc{
	torchIdentity: nil, "torch.nn.Identity": nil,
	torchSigmoid: ops.Sigmoid, "torch.nn.Sigmoid": ops.Sigmoid,
	torchTanh: ops.Tanh, "torch.nn.Tanh": ops.Tanh,
	"torch.nn.modules.activation.ReLU": activate(ops.ReLU),
	"torch.nn.modules.activation.GELU": activate(ops.GELU),
	"torch.nn.modules.activation.SiLU": activate(ops.SiLU),
}

// head turns the vectors of a text's tokens into its result.
type head struct {
	poolings    []string // whose results are joined
	skipsPrompt bool
	layers      []headLayer
	dimensions  int // the first so many are kept
}

// headLayer is a linear layer if it has a name, and then a function if it has one.
type headLayer struct {
	folder, name    string // of the weights; no folder is the model's own
	isInNetwork     bool   // its name takes the prefix of the network's
	outputs, inputs int
	hasBias         bool
	function        tensorFunc

	affine
}

// loaded returns a copy with weights on the loader's device.
func (h *head) loaded(l *loader, networkPrefix string) *head {
	h = new(*h)
	h.layers = slices.Clone(h.layers)
	for i := range h.layers {
		layer, files := &h.layers[i], l.files
		if layer.name == "" {
			continue
		}
		if layer.isInNetwork {
			layer.name = networkPrefix + layer.name
		}
		if layer.folder != "" {
			files = l.openPart(layer.folder)
		}
		layer.weight = l.joined(l.findIn(files, layer.name+".weight", layer.outputs, layer.inputs))
		if layer.hasBias {
			layer.bias = l.joined(l.findIn(files, layer.name+".bias", layer.outputs))
		}
	}
	return h
}

// record takes x [texts, tokens, width] and shares [poolings, texts, tokens], and returns [texts, dimensions].
func (h *head) record(r *pipeline.Recorder, x, shares ops.Tensor) ops.Tensor {
	var parts []ops.Tensor
	for i, name := range h.poolings {
		share := shares.Slice(0, i, i+1).Reshape(x.Shape()[0], -1, 1)
		if name == "max" {
			parts = append(parts, ops.Max(r, ops.Select(r, ops.Cast(r, share, ops.U32), x, ops.Full(r, ops.F32, math.Inf(-1))), 1))
		} else {
			parts = append(parts, ops.Sum(r, ops.Mul(r, x, share), 1))
		}
	}
	x = ops.Concat(r, 1, parts...)
	for _, layer := range h.layers {
		if layer.hasBias {
			x = ops.MatMul(r, x, layer.weight.T(), ops.WithBias(layer.bias))
		} else if layer.name != "" {
			x = ops.MatMul(r, x, layer.weight.T())
		}
		if layer.function != nil {
			x = layer.function(r, x)
		}
	}
	return x.Slice(1, 0, h.dimensions)
}

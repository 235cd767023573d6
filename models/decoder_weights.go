package models

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/ops"
)

// llamaNames are a format's names for the tensors. Those of a layer follow its prefix and number.
type llamaNames struct {
	embedding, norm, head, layerPrefix        string
	attentionNorm, query, key, value, project string
	queryNorm, keyNorm                        string
	feedNorm, gate, up, down                  string
}

var (
	folderNames = llamaNames{
		embedding: "model.embed_tokens.weight", norm: "model.norm.weight", head: "lm_head.weight", layerPrefix: "model.layers.",
		attentionNorm: "input_layernorm", query: "self_attn.q_proj", key: "self_attn.k_proj", value: "self_attn.v_proj", project: "self_attn.o_proj",
		queryNorm: "self_attn.q_norm", keyNorm: "self_attn.k_norm",
		feedNorm: "post_attention_layernorm", gate: "mlp.gate_proj", up: "mlp.up_proj", down: "mlp.down_proj",
	}
	ggufNames = llamaNames{
		embedding: "token_embd.weight", norm: "output_norm.weight", head: "output.weight", layerPrefix: "blk.",
		attentionNorm: "attn_norm", query: "attn_q", key: "attn_k", value: "attn_v", project: "attn_output",
		queryNorm: "attn_q_norm", keyNorm: "attn_k_norm",
		feedNorm: "ffn_norm", gate: "ffn_gate", up: "ffn_up", down: "ffn_down",
	}
)

func (n llamaNames) inLayer(layer int, name string) string {
	return fmt.Sprintf("%s%d.%s", n.layerPrefix, layer, name)
}

// llamaFiles is a model's tensors, checked against its config and not yet given to any device.
type llamaFiles struct {
	llamaConfig
	names                 llamaNames
	embedding, norm, head checkpoint.Tensor
	// blocks has each layer's tensors, by their names within it.
	blocks []map[string]checkpoint.Tensor
}

func findLlama(l *loader) (*llamaFiles, error) {
	c, err := readLlamaConfig(l.files)
	if err != nil {
		return nil, err
	}
	f := &llamaFiles{llamaConfig: c, names: ggufNames}
	if l.files.Config != nil {
		f.names = folderNames
	}
	f.findEnds(l)
	shapes, found := f.layerShapes(), map[string]bool{}
	for i := 0; i < c.layers && l.err == nil; i++ {
		block := map[string]checkpoint.Tensor{}
		for _, name := range slices.Sorted(maps.Keys(shapes)) {
			block[name] = l.find(f.names.inLayer(i, name), shapes[name]...)
			found[block[name].Name] = true
		}
		f.blocks = append(f.blocks, block)
	}
	if l.err != nil {
		return nil, l.err
	}
	// Leaving one of these out would give wrong text and no error. Old folders keep the rotary frequencies, which the config gives too.
	for _, name := range l.files.Names() {
		if !found[name] && (strings.HasSuffix(name, ".bias") || strings.HasPrefix(name, f.names.layerPrefix) && !strings.HasSuffix(name, ".inv_freq")) {
			return nil, fmt.Errorf("%s: tensor %.80q has no place in a Llama of %d layers with these settings", l.files.Path, name, c.layers)
		}
	}
	return f, nil
}

// findEnds ties the head to the embeddings as transformers does: if the files have only one of them, or two that are equal.
func (f *llamaFiles) findEnds(l *loader) {
	embedding, head := f.names.embedding, f.names.head
	if f.tied && !l.files.Has(head) {
		head = embedding
	} else if f.tied && !l.files.Has(embedding) {
		embedding = head
	}
	f.embedding, f.norm, f.head = l.find(embedding, f.vocabulary, f.width), l.find(f.names.norm, f.width), l.find(head, f.vocabulary, f.width)
	if l.err == nil && f.tied && head != embedding {
		f.tied, l.err = areEqual(f.embedding, f.head)
	}
}

func areEqual(a, b checkpoint.Tensor) (bool, error) {
	if a.Type != b.Type {
		return false, nil
	}
	size := a.Data.Size()
	left, right := make([]byte, min(size, units.MiB)), make([]byte, min(size, units.MiB))
	for at := int64(0); at < size; at += units.MiB {
		n := min(size-at, units.MiB)
		_, leftErr := a.Data.ReadAt(left[:n], at)
		_, rightErr := b.Data.ReadAt(right[:n], at)
		if err := cmp.Or(leftErr, rightErr); err != nil {
			return false, fmt.Errorf("comparing tensor %q with %q: %w", a.Name, b.Name, err)
		}
		if !bytes.Equal(left[:n], right[:n]) {
			return false, nil
		}
	}
	return true, nil
}

func (f *llamaFiles) layerShapes() map[string][]int {
	n, queries, keys := f.names, f.heads*f.headDim, f.kvHeads*f.headDim
	shapes := map[string][]int{}
	add := func(name string, hasBias bool, shape ...int) {
		if shapes[name+".weight"] = shape; hasBias {
			shapes[name+".bias"] = shape[:1]
		}
	}
	add(n.attentionNorm, false, f.width)
	add(n.query, f.qkvBiases, queries, f.width)
	add(n.key, f.qkvBiases, keys, f.width)
	add(n.value, f.qkvBiases, keys, f.width)
	add(n.project, f.projectBias, f.width, queries)
	add(n.feedNorm, false, f.width)
	add(n.gate, false, f.hidden, f.width)
	add(n.up, false, f.hidden, f.width)
	add(n.down, false, f.width, f.hidden)
	if f.headNorms {
		add(n.queryNorm, false, f.headDim)
		add(n.keyNorm, false, f.headDim)
	}
	return shapes
}

// sizes returns the bytes of the embeddings with the head, and those of a layer on average.
func (f *llamaFiles) sizes() (ends, layer int64) {
	if ends = f.embedding.Data.Size(); !f.tied {
		ends += f.head.Data.Size()
	}
	for _, block := range f.blocks {
		for _, t := range block {
			layer += t.Data.Size()
		}
	}
	return ends, layer / int64(f.layers)
}

// load gives each layer to the device of its span, and the embeddings and the head to that of the last.
func (f *llamaFiles) load(l *loader, spans []layerSpan, precision Precision) (*llama, error) {
	table, err := ops.RotaryTable(f.frequencies)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.files.Path, err)
	}
	m := &llama{llamaConfig: f.llamaConfig, precision: precision}
	for _, span := range spans {
		l.memory = span.device.Memory()
		rotation := ops.Rotation{Table: l.constant("rotary table", table, len(f.frequencies), 2), Pairing: f.pairing}
		for _, block := range f.blocks[span.first:span.end] {
			m.blocks = append(m.blocks, f.loadBlock(l, block, rotation))
		}
	}
	m.embedding, m.norm = l.joined(f.embedding), l.joined(f.norm)
	if m.head = m.embedding; !f.tied {
		m.head = l.joined(f.head)
	}
	return m, l.err
}

func (f *llamaFiles) loadBlock(l *loader, block map[string]checkpoint.Tensor, rotation ops.Rotation) llamaBlock {
	n := f.names
	load := func(name string) ops.Tensor { return l.joined(block[name+".weight"]) }
	b := llamaBlock{
		attentionNorm: load(n.attentionNorm), project: loadProjection(l, block, n.project),
		feedNorm: load(n.feedNorm), down: load(n.down), gate: load(n.gate), up: load(n.up), rotation: rotation,
	}
	if f.headNorms {
		b.queryNorm, b.keyNorm = load(n.queryNorm), load(n.keyNorm)
	}
	run := []string{n.query}
	for _, name := range []string{n.key, n.value} {
		if block[name+".weight"].Type != block[run[0]+".weight"].Type || block[name+".bias"].Type != block[run[0]+".bias"].Type {
			b.qkv, run = append(b.qkv, loadProjection(l, block, run...)), nil
		}
		run = append(run, name)
	}
	b.qkv = append(b.qkv, loadProjection(l, block, run...))
	return b
}

// loadProjection joins the rows of some matrices, and their biases.
func loadProjection(l *loader, block map[string]checkpoint.Tensor, names ...string) projection {
	var weights, biases []checkpoint.Tensor
	for _, name := range names {
		weights = append(weights, block[name+".weight"])
		if bias, ok := block[name+".bias"]; ok {
			biases = append(biases, bias)
		}
	}
	p := projection{weights: l.joined(weights...)}
	if biases != nil {
		p.bias = append(p.bias, ops.WithBias(l.joined(biases...)))
	}
	return p
}

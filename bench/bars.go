package main

import (
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/vk"
)

// bar is the least that Scoria's speed should be, over a peer's.
type bar struct {
	ratio float64
	peer  peer
}

var gpuBars = map[string][]bar{
	"gemm-f16":         {{1.15, ggml}, {1.4, ggmlKHR}},
	"gemm-f32":         {{0.85, pyTorch}},
	"gemm-odd":         {{1, ggml}},
	"gemm-odd-large":   {{1, ggml}},
	"gemm-thin":        {{1, ggml}},
	"matvec-f16":       {{0.92, ceiling}},
	"matvec-q8_0":      {{1.4, ggml}},
	"matvec-q4_0":      {{1.4, ggml}},
	"matvec-q4_k":      {{1.4, ggml}},
	"matvec-q8_0-int8": {{1.4, ggml}},
	"matvec-q4_0-int8": {{1.4, ggml}},
	"matvec-q4_k-int8": {{1.4, ggml}},
	"add":              {{0.85, ceiling}},
	"fused-ten":        {{0.85, ceiling}},
	"softmax":          {{0.85, ceiling}},
	"rms-norm":         {{0.85, ceiling}},
	"row-sum":          {{0.85, ceiling}},
	"attention-prompt": {{1, ggml}},
	"attention-decode": {{1.2, ggml}},
	"conv-f16":         {{0.7, ownProduct}},
	"conv-f16-early":   {{0.7, ownProduct}},
	"conv-f16-late":    {{0.7, ownProduct}},
	"conv-f32":         {{0.7, ownProduct}},
	"kmeans":           {{2, pyTorch}},
}

func barsOf(device vk.Info, r *row) []bar {
	switch {
	case device.Type == vk.Software && r.ratio(ggml) == 0:
		return nil
	case device.Type == vk.Software, r.Operation == "prompt":
		return []bar{{1, ggml}}
	case r.Operation != "generation":
		return gpuBars[r.Name]
	// The smaller the model, the more of its time is overhead that can be saved.
	case r.WeightBytes < units.GiB/2:
		return []bar{{2, ggml}}
	case r.WeightBytes < 2*units.GiB:
		return []bar{{1.5, ggml}}
	}
	return []bar{{1.3, ggml}}
}

type verdict string

const (
	met        verdict = "met"
	missed     verdict = "MISSED"
	unmeasured verdict = "not measured"
)

func (b bar) judge(r *row) verdict {
	switch ratio := r.ratio(b.peer); {
	case ratio == 0:
		return unmeasured
	case ratio < b.ratio:
		return missed
	}
	return met
}

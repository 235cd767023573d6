package models

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/soak"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

const (
	decoderData = "testdata/decoder"
	tinyLlama   = decoderData + "/llama"
	smolLM2     = "HuggingFaceTB/SmolLM2-135M-Instruct"
	// tinyTolerance is for the order of f32 sums alone. The tiny models' logits have a deviation of 1.
	tinyTolerance = 2e-5
	realTolerance = 2e-4
)

// greedyCase is what transformers made of a prompt in f32.
type greedyCase struct {
	Prompt       string  `json:"prompt"`
	PromptTokens []int32 `json:"prompt_tokens"`
	Tokens       []int32 `json:"tokens"`
	Text         string  `json:"text"`
	// LastLogits are the first of those that the last token was chosen from.
	LastLogits []float32 `json:"last_logits"`
}

func (c greedyCase) request() Request { return Request{Prompt: c.Prompt, MaxTokens: len(c.Tokens)} }

func readExpected[T any](t *testing.T, name string) (value T) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(decoderData, name))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(content, &value))
	return value
}

func tinyCases(t *testing.T, name string) []greedyCase {
	return readExpected[map[string][]greedyCase](t, "transformers.json")[name]
}

func openTestDecoder(t *testing.T, device *scoria.Device, model string, o DecoderOptions) *Decoder {
	t.Helper()
	d, err := OpenDecoder(t.Context(), device, model, o)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, d.Close()) })
	return d
}

func generate(t *testing.T, d *Decoder, requests ...Request) Generation {
	t.Helper()
	g, err := d.Generate(t.Context(), requests...)
	require.NoError(t, err)
	return g
}

// keepingLogits makes a request leave its latest logits in a slice.
func keepingLogits(q Request, logits *[]float32) Request {
	q.Logits, q.OnToken = true, func(token Token) bool {
		*logits = token.Logits
		return true
	}
	return q
}

// distance is the largest difference over the length of want, or NaN.
func distance(want, got []float32) (most float64) {
	for i := range want {
		most = max(most, math.Abs(float64(want[i]-got[i])))
	}
	return most
}

// assertGreedy decodes the cases together, and returns how far the last logits are from theirs.
func assertGreedy(t *testing.T, d *Decoder, cases ...greedyCase) (most float64) {
	t.Helper()
	require.NotEmpty(t, cases)
	requests, logits := make([]Request, len(cases)), make([][]float32, len(cases))
	for i, c := range cases {
		requests[i] = keepingLogits(Request{PromptTokens: c.PromptTokens, MaxTokens: len(c.Tokens)}, &logits[i])
	}
	for i, got := range generate(t, d, requests...).Completions {
		assert.Equal(t, cases[i].Tokens, got.Tokens, "%q", cases[i].Prompt)
		most = max(most, distance(cases[i].LastLogits, logits[i]))
	}
	return most
}

// The subtests share a device and keep to short chunks, because compiling kernels is most of their cost.
func TestDecoder(t *testing.T) {
	device, cases := scoriatest.Open(t), tinyCases(t, "untied")
	options := DecoderOptions{Chunk: 1}

	t.Run("in a quarter of its weights", func(t *testing.T) {
		share.To(t, share.Lavapipe)
		d := openTestDecoder(t, device, tinyLlama, DecoderOptions{Context: 9, Chunk: 1})
		eachPagingStrategy(t, device, d, func(t *testing.T) { assert.Less(t, assertGreedy(t, d, cases[1]), tinyTolerance) })
	})
	t.Run("equals transformers", func(t *testing.T) {
		d := openTestDecoder(t, device, tinyLlama, DecoderOptions{Chunk: 2, Sequences: 2})
		assert.Equal(t, DecoderInfo{Vocabulary: 664, Context: 128, WeightBytes: 293504, CacheBytes: 2 * 2 * 2 * 128 * 32 * 4,
			Layers: 2, LayerBytes: 2*64*(2+64+32+32+64+3*96) + 2*2*128*32*4,
		}, d.Info())
		assert.Less(t, assertGreedy(t, d, cases...), tinyTolerance)
		testGeneration(t, d, cases)
	})
	t.Run("with padding in chunks and among sequences", func(t *testing.T) {
		needsMoreKernels(t)
		d := openTestDecoder(t, device, tinyLlama, DecoderOptions{Chunk: 8, Sequences: MaxSequences})
		assert.Less(t, assertGreedy(t, d, slices.Repeat(cases, 3)...), tinyTolerance)
	})
	t.Run("with padding past the end of the context", func(t *testing.T) {
		needsMoreKernels(t)
		d := openTestDecoder(t, device, tinyLlama, DecoderOptions{Context: 11, Chunk: 8})
		assert.Equal(t, cases[2].Tokens[:2], generate(t, d, Request{Prompt: cases[2].Prompt}).Completions[0].Tokens)
	})
	t.Run("tied, with an old config, mixed types and no tokenizer", func(t *testing.T) {
		needsMoreKernels(t)
		folder := rewriteLlama(t, map[string]any{
			"tie_word_embeddings": true, "rope_parameters": nil, "head_dim": nil, "rope_scaling": map[string]any{"type": "linear", "factor": 2},
		}, map[string]checkpoint.Type{
			"lm_head.weight": "", "model.layers.0.self_attn.k_proj.weight": checkpoint.F16, "model.layers.1.mlp.gate_proj.weight": checkpoint.F32,
		})
		d, want := openTestDecoder(t, device, folder, options), tinyCases(t, "tied")[0]
		var logits []float32
		g := generate(t, d, keepingLogits(Request{PromptTokens: want.PromptTokens, MaxTokens: len(want.Tokens)}, &logits))
		assert.Equal(t, []Completion{{Tokens: want.Tokens, Stop: StopLength}}, g.Completions)
		assert.Less(t, distance(want.LastLogits, logits), tinyTolerance)
		_, err := d.Generate(t.Context(), Request{Prompt: "a"})
		assert.ErrorContains(t, err, "has no tokenizer")
	})
	t.Run("startup records nothing later", func(t *testing.T) {
		d := openTestDecoder(t, device, tinyLlama, DecoderOptions{Options: Options{Preparation: pipeline.Startup}, Chunk: 2})
		assert.Less(t, assertGreedy(t, d, cases[2]), tinyTolerance)
		for f, runs := range map[*pipeline.Function]int64{d.programs.fill: 4, d.programs.prompt: 1, d.programs.step: 7} {
			c := f.Counters()
			assert.Equal(t, pipeline.Counters{Captured: 1, Programs: 1, Replayed: runs, Bytes: c.Bytes}, c)
		}
	})
	t.Run("a cache in f16", func(t *testing.T) {
		needsMoreKernels(t)
		d := openTestDecoder(t, device, tinyLlama, DecoderOptions{Context: 9, Chunk: 1, Precision: Int8})
		assert.EqualValues(t, 2*2*9*32*2, d.Info().CacheBytes)
		// f16 rounds by one part in 2,048, and logits reach 4.
		assert.Less(t, assertGreedy(t, d, cases[1]), 5e-3)
	})
	t.Run("up to the end of the context", func(t *testing.T) {
		d := openTestDecoder(t, device, tinyLlama, DecoderOptions{Context: 4, Chunk: 1})
		got := generate(t, d, Request{Prompt: cases[1].Prompt}).Completions[0]
		assert.Equal(t, cases[1].Tokens[:3], got.Tokens)
		assert.Equal(t, StopLength, got.Stop)
	})
	t.Run("preloaded weights need no file", func(t *testing.T) {
		folder := rewriteLlama(t, nil, nil)
		d := openTestDecoder(t, device, folder, DecoderOptions{Chunk: 1, Preload: true})
		require.NoError(t, os.Truncate(filepath.Join(folder, checkpoint.WeightsFile), 0))
		assert.Equal(t, cases[1].Tokens[:2], generate(t, d, Request{PromptTokens: cases[1].PromptTokens, MaxTokens: 2}).Completions[0].Tokens)
	})
	t.Run("misuse", func(t *testing.T) { testDecoderMisuse(t, device, cases[1]) })
	t.Run("barriers", func(t *testing.T) { testBarriers(t, device) })

	// llama.cpp rounds activations to f16 or to 8 bits to suit the weights, and we do not. On the same weights widened to f32 it does
	// not either, and that run is the strict check. Its usual run is itself up to 0.004 from that one in f16, and 0.11 if quantised.
	for name, want := range readExpected[map[string]llamaCppCase](t, "llamacpp.json") {
		t.Run("equals llama.cpp in "+name, func(t *testing.T) {
			needsMoreKernels(t)
			logits := want.ourLogits(t, device, name, F32)
			assert.Less(t, distance(want.F32Logits, logits), tinyTolerance)
			assert.Less(t, distance(want.Logits, logits), cmp.Or(map[string]float64{"f16": 0.01}[name], 0.15))
		})
	}
}

// llamaCppCase is the logits that llama.cpp gives after a prompt: as it usually runs, and on weights widened to f32.
type llamaCppCase struct {
	Prompt    string    `json:"prompt"`
	Logits    []float32 `json:"logits"`
	F32Logits []float32 `json:"f32_logits"`
}

func (c llamaCppCase) ourLogits(t *testing.T, device *scoria.Device, name string, precision Precision) (logits []float32) {
	d := openTestDecoder(t, device, filepath.Join(decoderData, name+".gguf"), DecoderOptions{Chunk: 1, Precision: precision})
	generate(t, d, keepingLogits(Request{Prompt: c.Prompt, MaxTokens: 1}, &logits))
	require.Len(t, logits, len(c.F32Logits))
	return logits
}

// Only a GPU with fast integer products rounds to 8 bits, so the driver is made to look like one.
func TestInt8HasTheToleranceOfLlamaCpp(t *testing.T) {
	soak.Only(t)
	device, cases := scoriatest.Open(t, scoriatest.Simulate(t, scoriatest.NVIDIA)), readExpected[map[string]llamaCppCase](t, "llamacpp.json")
	features := &(*run.Engine)(device.Runtime()).Info().Features
	features.FastIntegerDot = features.IntegerDot
	if !device.Info().Features.IntegerDot {
		t.Skip("the device has no integer products")
	}
	for _, name := range []string{"q8_0", "q4_0", "q4_k_m"} {
		gap := distance(cases[name].F32Logits, cases[name].ourLogits(t, device, name, Int8))
		t.Logf("%s: %.3f from f32, and llama.cpp %.3f", name, gap, distance(cases[name].F32Logits, cases[name].Logits))
		assert.Less(t, gap, 0.15, name)
		assert.Greater(t, gap, 0.01, "%s: the cache in f16 alone rounds less, so no product was in 8 bits", name)
	}
}

// testBarriers holds the number of dependent steps, which is what a token of a small model costs on a GPU.
func testBarriers(t *testing.T, device *scoria.Device) {
	d := openTestDecoder(t, device, tinyLlama, DecoderOptions{})
	plan := func(layers int) pipeline.Plan {
		programs, network, only := d.programs, *d.network, *d.programs.stage
		network.layers, network.blocks, only.caches = layers, network.blocks[:layers], only.caches[:layers]
		programs.network, programs.stage = &network, &only
		program, err := device.Record(func(r *pipeline.Recorder) { programs.recordStep(r, 1) })
		require.NoError(t, err)
		defer func() { assert.NoError(t, program.Close()) }()
		plan, err := program.Plan()
		require.NoError(t, err)
		return plan
	}
	one, two := plan(1), plan(2)
	assert.Equal(t, 6, two.Barriers-one.Barriers, "for each layer\n%v", two)
	assert.LessOrEqual(t, one.Barriers-6, 4, "for the rest of a token\n%v", one)
	assert.Equal(t, 1, two.Submissions)
}

// eachPagingStrategy runs a test with a budget of a quarter of the weights, on a device that has held nothing yet.
func eachPagingStrategy(t *testing.T, device *scoria.Device, d *Decoder, test func(*testing.T)) {
	weights, before := d.Info().WeightBytes, device.Memory().Stats().Budget
	defer func() {
		assert.NoError(t, errors.Join(device.Memory().SetBudget(t.Context(), before), device.Memory().SetStrategy(t.Context(), memory.Adaptive)))
	}()
	require.NoError(t, device.Memory().SetBudget(t.Context(), weights/4))
	for _, strategy := range []memory.Strategy{memory.Adaptive, memory.Conservative, memory.Streaming(weights / 32)} {
		t.Run(strategy.String(), func(t *testing.T) {
			require.NoError(t, device.Memory().SetStrategy(t.Context(), strategy))
			test(t)
			assert.LessOrEqual(t, device.Memory().Stats().PeakDeviceBytes, weights/4)
		})
	}
}

func TestRealDecoder(t *testing.T) {
	if os.Getenv("SCORIA_TEST_REAL") != "1" {
		t.Skip("set SCORIA_TEST_REAL=1 to download and run " + smolLM2)
	}
	cases := readExpected[[]greedyCase](t, "smollm2.json")
	t.Run("resident", func(t *testing.T) {
		d := openTestDecoder(t, scoriatest.Open(t), smolLM2, DecoderOptions{Context: 80, Sequences: len(cases)})
		requests, logits := []Request{}, make([][]float32, len(cases))
		for i, c := range cases {
			requests = append(requests, keepingLogits(c.request(), &logits[i]))
		}
		for i, got := range generate(t, d, requests...).Completions {
			assert.Equal(t, Completion{Tokens: cases[i].Tokens, Text: cases[i].Text, Stop: StopLength}, got)
			assert.Less(t, distance(cases[i].LastLogits, logits[i]), realTolerance)
		}
	})
	const few = 4
	t.Run("in f16, on the prompt whose tokens lead by most", func(t *testing.T) {
		d := openTestDecoder(t, scoriatest.Open(t), smolLM2, DecoderOptions{Context: 80, Precision: F16})
		assert.Equal(t, cases[3].Tokens[:few], generate(t, d, Request{Prompt: cases[3].Prompt, MaxTokens: few}).Completions[0].Tokens)
	})
	t.Run("in a quarter", func(t *testing.T) {
		device := scoriatest.Open(t)
		d := openTestDecoder(t, device, smolLM2, DecoderOptions{Context: 80})
		eachPagingStrategy(t, device, d, func(t *testing.T) {
			assert.Equal(t, cases[0].Tokens[:few], generate(t, d, Request{Prompt: cases[0].Prompt, MaxTokens: few}).Completions[0].Tokens)
		})
	})
}

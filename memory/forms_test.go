package memory_test

import (
	"encoding/json"
	"flag"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/memory"
)

var strategyForms = []struct {
	strategy   memory.Strategy
	text, json string
}{
	{memory.Strategy{}, "Adaptive", `"Adaptive"`},
	{memory.Conservative, "Conservative", `"Conservative"`},
	{memory.Aggressive, "Aggressive", `"Aggressive"`},
	{memory.Unified, "Unified", `"Unified"`},
	{memory.Streaming(64 << 20), "Streaming(64MB)", `{"Streaming":{"chunk_size":67108864}}`},
	{memory.Streaming(1536 << 10), "Streaming(1536KB)", `{"Streaming":{"chunk_size":1572864}}`},
	{memory.Pool(256 << 20), "Pool(256MB)", `{"Pool":{"pool_size":268435456}}`},
	{memory.Pool(1001), "Pool(1001B)", `{"Pool":{"pool_size":1001}}`},
}

func TestStrategyForms(t *testing.T) {
	for _, c := range strategyForms {
		assert.Equal(t, c.text, c.strategy.String())
		written, err := json.Marshal(c.strategy)
		require.NoError(t, err)
		assert.Equal(t, c.json, string(written))
		loaded := memory.Pool(1)
		require.NoError(t, json.Unmarshal([]byte(c.json), &loaded))
		assert.Equal(t, c.strategy, loaded)
	}
}

func TestStrategyParsingIsForgiving(t *testing.T) {
	for text, want := range map[string]memory.Strategy{
		" uniFIED ": memory.Unified, "streaming:64MiB": memory.Streaming(64 << 20), "pool=1GiB": memory.Pool(1 << 30),
		"Streaming ( 64 mb )": memory.Streaming(64 << 20), "pool : 1.5k": memory.Pool(1536), "POOL 4096": memory.Pool(4096),
	} {
		var got memory.Strategy
		require.NoError(t, got.Set(text))
		assert.Equal(t, want, got, text)
	}
}

func TestStrategyErrorsListTheForms(t *testing.T) {
	const all = "adaptive, conservative, aggressive, unified, streaming:SIZE or pool:SIZE"
	got := memory.Unified
	for text, want := range map[string]string{
		"": all, "fast": all, "adaptive:1MB": all, "pool(1MB": all,
		"streaming": "streaming:64MiB", "pool:0": "pool:64MiB", "pool:-1": "512MiB", "pool:99999999999T": "too large",
	} {
		assert.ErrorContains(t, got.Set(text), want, text)
	}
	for _, text := range []string{`3`, `{}`, `{"Pool":{"chunk_size":1}}`, `{"Pool":{"pool_size":-1}}`} {
		assert.ErrorContains(t, json.Unmarshal([]byte(text), &got), `{"Pool":{"pool_size":BYTES}}`, text)
	}
	assert.NoError(t, json.Unmarshal([]byte("null"), &got))
	assert.Equal(t, memory.Unified, got)
	_, err := json.Marshal(memory.Pool(0))
	assert.ErrorContains(t, err, "above zero")
}

func TestUsageForms(t *testing.T) {
	const written = `["weights","activations","state","persistent","binding","scratch","transfer"]`
	usages := []memory.Usage{memory.Weights, memory.Activations, memory.State, memory.Persistent, memory.Binding, memory.Scratch, memory.Transfer}
	assert.True(t, slices.IsSorted(usages))
	got, err := json.Marshal(usages)
	require.NoError(t, err)
	assert.Equal(t, written, string(got))
	var loaded []memory.Usage
	require.NoError(t, json.Unmarshal(got, &loaded))
	assert.Equal(t, usages, loaded)
	assert.ErrorContains(t, new(memory.Usage).Set("cache"), "weights, activations, state, persistent, binding, scratch, transfer")
	_, err = json.Marshal(memory.Usage(99))
	assert.ErrorContains(t, err, "usage(99)")
}

func TestFormsWorkAsFlags(t *testing.T) {
	var strategy memory.Strategy
	var usage memory.Usage
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.Var(&strategy, "strategy", "")
	flags.Var(&usage, "usage", "")
	require.NoError(t, flags.Parse([]string{"-strategy=pool=1GiB", "-usage", " Scratch"}))
	assert.Equal(t, memory.Pool(1<<30), strategy)
	assert.Equal(t, memory.Scratch, usage)
}

func FuzzStrategyRoundTrips(f *testing.F) {
	for _, c := range strategyForms {
		f.Add(c.text)
		f.Add(c.json)
	}
	f.Fuzz(func(t *testing.T, input string) {
		var parsed, fromText, fromJSON memory.Strategy
		if parsed.Set(input) != nil && json.Unmarshal([]byte(input), &parsed) != nil {
			require.Zero(t, parsed)
		}
		text, err := parsed.MarshalText()
		require.NoError(t, err)
		require.NoError(t, fromText.UnmarshalText(text))
		written, err := json.Marshal(parsed)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(written, &fromJSON))
		require.Equal(t, []memory.Strategy{parsed, parsed}, []memory.Strategy{fromText, fromJSON})
	})
}

package models

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/scoriatest"
)

const turnsTemplate = "{% for m in messages %}<s>{{ m.role[0] }}{{ m.content }}</s>{% endfor %}{% if add_generation_prompt %}<s>a{% endif %}"

var hello = []Message{{"user", "hello"}}

func TestTheChatTemplateIsFoundWhereTransformersLooks(t *testing.T) {
	const config, template = "tokenizer_config.json", "chat_template.jinja"
	device := scoriatest.Open(t)
	inConfig := llamaWith(t, map[string]string{config: `{"chat_template": "{{ eos_token }}{{ messages[0].content }}", "eos_token": {"content": "</s>"}}`})
	for want, c := range map[string]struct {
		model   string
		options DecoderOptions
	}{
		"</s>hello": {model: inConfig},
		"the file":  {model: llamaWith(t, map[string]string{config: `{"chat_template": "the config"}`, template: "the file\n"})},
		"one\ntwo":  {model: llamaWith(t, map[string]string{template: "{% if true %}\r\none\r\n{% endif %}\r\ntwo\r\n"})},
		"plain":     {model: llamaWith(t, map[string]string{config: `{"chat_template": [{"name": "default", "template": "plain"}, {"name": "rag", "template": "no"}]}`})},
		"<s>":       {model: llamaWith(t, map[string]string{template: "{{ bos_token }}", "special_tokens_map.json": `{"bos_token": "<s>"}`})},
		"user</s>":  {model: rewriteGGUF(t, map[string]any{"tokenizer.chat_template": "{{ messages[0].role + eos_token }}", "tokenizer.ggml.add_bos_token": true})},
		"mine 3":    {inConfig, DecoderOptions{ChatTemplate: "mine {{ n }}", ChatVariables: map[string]any{"n": 3}}},
	} {
		d := openTestDecoder(t, device, c.model, c.options)
		got, err := d.TokenizeChat(hello)
		require.NoError(t, err, want)
		assert.Equal(t, d.tokenizer.EncodeChat(want), got, want)
		assert.True(t, d.Info().Chat)
	}
	for want, source := range map[string]string{
		"has no chat template": "", "the chat template: ": "{% if %}", "roles must alternate": "{{ raise_exception('roles must alternate') }}",
	} {
		_, err := openTestDecoder(t, device, tinyLlama, DecoderOptions{ChatTemplate: source}).Generate(t.Context(), Request{Messages: hello})
		assert.ErrorContains(t, err, want)
	}
	d := openTestDecoder(t, device, inConfig, DecoderOptions{})
	assert.ErrorContains(t, errorOf(d.TokenizeChat(nil)), "at least one message")
	assert.ErrorContains(t, errorOf(d.TokenizeChat([]Message{{Content: "a"}})), "message 0 has no role")
	assert.ErrorContains(t, errorOf(d.Generate(t.Context(), Request{Prompt: "a", Messages: hello})), "both messages and a prompt")
	assert.ErrorContains(t, errorOf(OpenDecoder(t.Context(), device, inConfig, DecoderOptions{ChatVariables: map[string]any{"n": t}})), `variable "n" is of type`)
	assert.ErrorIs(t, errorOf(new(Decoder).TokenizeChat(hello)), errNotOpened)
}

// The expected texts are Jinja2's, as transformers sets it up.
func TestTemplatesKeepTheirSpaces(t *testing.T) {
	for source, want := range map[string]string{
		"[INST] {{ messages[0].content }}{%- if true %}!{% endif %}": "[INST] hello!",
		"{{ 'a' }} {% if true %}b{% endif %}":                        "a b",
		"{% if true %}{{ 'a' }}\nb{% endif %}":                       "a\nb",
		"a\n  {{ 'b' }}{% if true %}c{% endif %}":                    "a\n  bc",
		"{{ 'a' -}}{{ 'b' }} c":                                      "ab c",
		"{{ 'a}}{{b' }}{# it's #}{{ \"%}{%\" }}":                     "a}}{{b%}{%",
		"{{ messages[0] | tojson }}":                                 `{"role": "user", "content": "hello"}`,
		"  {% if true %}\na{% endif %}":                              "a",
		"\na\n\n":                                                    "\na\n",
	} {
		template, err := readChatTemplate(&checkpoint.Checkpoint{}, DecoderOptions{ChatTemplate: source})
		require.NoError(t, err)
		got, err := template.render(hello)
		require.NoError(t, err, source)
		assert.Equal(t, want, got, source)
	}
}

func TestATurnComputesOnlyItsNewTokens(t *testing.T) {
	share.To(t, share.Lavapipe)
	device, options := scoriatest.Open(t), DecoderOptions{Chunk: 2, Sequences: 2, ChatTemplate: turnsTemplate}
	d, fresh := openTestDecoder(t, device, tinyLlama, options), openTestDecoder(t, device, tinyLlama, options)
	// say returns the length of the prompt, and how much of it was computed. A plain prompt reuses nothing, so it is the reference.
	say := func(messages ...Message) (length, computed int) {
		prompt, err := d.TokenizeChat(messages)
		require.NoError(t, err)
		var got, want []float32
		g := generate(t, d, keepingLogits(Request{Messages: messages, MaxTokens: 3}, &got))
		plain := generate(t, fresh, keepingLogits(Request{PromptTokens: prompt, MaxTokens: 3}, &want))
		assert.Equal(t, plain.Completions[0].Tokens, g.Completions[0].Tokens)
		assert.Less(t, distance(want, got), tinyTolerance)
		assert.Equal(t, len(prompt), plain.Prompts.Tokens)
		return len(prompt), g.Prompts.Tokens
	}
	first, computed := say(hello...)
	assert.Equal(t, first, computed)
	other, computed := say(Message{"user", "the ships came in"})
	assert.Equal(t, other, computed, "another conversation takes the empty row")
	longer := []Message{hello[0], {"assistant", ""}, {"user", "at dawn"}}
	second, computed := say(longer...)
	assert.Equal(t, second-first, computed)
	_, computed = say(longer...)
	assert.Equal(t, 1, computed, "the same again")

	cancelled := func(requests ...Request) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		requests[len(requests)-1].OnToken = func(Token) bool { cancel(); return true }
		require.ErrorIs(t, errorOf(d.Generate(ctx, requests...)), context.Canceled)
	}
	cancelled(Request{Messages: longer})
	_, computed = say(longer...)
	assert.Equal(t, 1, computed, "after an answer that was cut short")
	cancelled(Request{Prompt: "it is the end"}, Request{Prompt: "a"})
	_, computed = say(longer...)
	assert.Equal(t, second, computed, "once both rows are overwritten")
}

func TestStopStrings(t *testing.T) {
	for _, c := range []struct{ stops, pieces, released []string }{
		{[]string{"END"}, []string{"aE", "N", "Db"}, []string{"a", "", ""}},
		{[]string{"END"}, []string{"E", "NE", "x", "END"}, []string{"", "EN", "Ex", ""}},
		{[]string{"bc", "abcd", "é!"}, []string{"é", "ab", "cd"}, []string{"", "é", ""}},
		{[]string{"aab"}, []string{"a", "a", "a", "b"}, []string{"", "", "a", ""}},
	} {
		s := sequence{Request: Request{StopStrings: c.stops}}
		for i, piece := range c.pieces {
			assert.False(t, s.hasEnded())
			s.text = append(s.text, piece...)
			assert.Equal(t, c.released[i], s.release(), "%v", c)
		}
		assert.Equal(t, StopString, s.stop)
		assert.Equal(t, strings.Join(c.released, ""), string(s.text))
	}
	s := sequence{Request: Request{StopStrings: []string{"END"}}, text: []byte("aEN"), stop: StopLength}
	assert.Equal(t, "aEN", s.release(), "what was held comes with the last token")
}

func TestRealChat(t *testing.T) {
	if os.Getenv("SCORIA_TEST_REAL") != "1" {
		t.Skip("set SCORIA_TEST_REAL=1 to download and run " + smolLM2)
	}
	turns := readExpected[[]struct {
		greedyCase
		Messages []Message
	}](t, "smollm2_chat.json")
	require.Len(t, turns, 2)
	d, held := openTestDecoder(t, scoriatest.Open(t), smolLM2, DecoderOptions{Context: 128}), 0
	for _, want := range turns {
		prompt, err := d.TokenizeChat(want.Messages)
		require.NoError(t, err)
		assert.Equal(t, want.PromptTokens, prompt)
		g := generate(t, d, Request{Messages: want.Messages, MaxTokens: 32})
		assert.Equal(t, Completion{Tokens: want.Tokens, Text: want.Text, Stop: StopEndToken}, g.Completions[0])
		assert.Equal(t, len(prompt)-held, g.Prompts.Tokens)
		held = len(prompt) + len(want.Tokens) - 1
	}
}

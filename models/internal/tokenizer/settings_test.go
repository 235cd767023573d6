package tokenizer

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestEqualsTransformers compares with what testdata/generate_settings.py recorded.
func TestEqualsTransformers(t *testing.T) {
	lines, err := os.ReadFile("testdata/settings.jsonl")
	require.NoError(t, err)
	require.NotEmpty(t, lines)
	for line := range strings.Lines(string(lines)) {
		var want struct {
			Base              string
			Files             map[string]json.RawMessage
			Texts, Decoded    []string
			IDs, Pairs, Types [][]int32
			Limit             int
		}
		require.NoError(t, json.Unmarshal([]byte(line), &want))
		content, name := files{"tokenizer.json": fixture(t, want.Base)}, fmt.Sprintf("%s with %s", want.Base, want.Files)
		for name, text := range want.Files {
			content[name] = string(text)
		}
		tokenizer := open(t, writeFolder(t, content))
		for i, text := range want.Texts {
			assert.Equal(t, want.IDs[i], append([]int32{}, tokenizer.Encode(text)...), "%s: %+q", name, text)
			assert.Equal(t, want.Decoded[i], tokenizer.Decode(want.IDs[i]), "%s: decoding %+q", name, text)
			if want.Pairs == nil {
				continue
			}
			pair := tokenizer.PairWith(text, want.Limit)(want.Texts[(i+1)%len(want.Texts)])
			assert.Equal(t, want.Pairs[i], pair.IDs, "%s: a pair with %+q", name, text)
			if want.Types == nil {
				assert.Nil(t, pair.Types, name)
			} else {
				assert.Equal(t, want.Types[i], pair.Types, "%s: a pair with %+q", name, text)
			}
		}
	}
}

func TestRefusedSettings(t *testing.T) {
	for settings, want := range map[string]string{
		`{"tokenizer_class": "BertJapaneseTokenizer"}`: `the tokenizer_class "BertJapaneseTokenizer" is not supported`,
		`{"tokenizer_class": "XLMRobertaTokenizer"}`:   "its model is WordPiece, and the tokenizer_class XLMRobertaTokenizer needs Unigram",
		`{"do_lower_case": "no"}`:                      "do_lower_case",
		`{"extra_special_tokens": 3}`:                  "extra_special_tokens",
	} {
		for name, text := range (files{"tokenizer.json": fixture(t, "bert"), "vocab.txt": tinyVocabulary}) {
			_, err := FromFolder(writeFolder(t, files{name: text, "tokenizer_config.json": settings}))
			assert.ErrorContains(t, err, want)
		}
	}
}

func TestTheFileGivesTheSideThatIsCut(t *testing.T) {
	content := files{"tokenizer.json": tinyJSON(t, "truncation", `{"direction": "Left"}`)}
	assert.Equal(t, []int32{0}, open(t, writeFolder(t, content)).EncodeTruncated("ba", 1).IDs)
	content["tokenizer_config.json"] = `{"truncation_side": "right"}`
	assert.Equal(t, []int32{1}, open(t, writeFolder(t, content)).EncodeTruncated("ba", 1).IDs)
}

func TestPromptLength(t *testing.T) {
	assert.Equal(t, 3, openVocabulary(t, nil).PromptLength("a b ", 9), "with [CLS], and without [SEP]")
	assert.Equal(t, 4, open(t, "testdata/bert").PromptLength("a b ", 9), "no setting says that [SEP] is special")
}

func TestFixMistralRegex(t *testing.T) {
	fixed := open(t, writeFolder(t, files{"tokenizer.json": fixture(t, "qwen2"), "tokenizer_config.json": `{"fix_mistral_regex": true}`}))
	assert.Equal(t, []string{"a", "Ferry"}, splitAll(fixed.splitters, "aFerry", true))
}

package tokenizer

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
)

const tinyVocabulary = "[PAD]\n[UNK]\n[CLS]\n[SEP]\na\nb\nc\nA\né\n##b\n</s>\n"

func fixture(t testing.TB, name string) string {
	content, err := os.ReadFile(filepath.Join("testdata", name, "tokenizer.json"))
	require.NoError(t, err)
	return string(content)
}

func openVocabulary(t *testing.T, beside files) *Tokenizer {
	content := files{"vocab.txt": tinyVocabulary}
	maps.Copy(content, beside)
	return open(t, writeFolder(t, content))
}

func TestTruncation(t *testing.T) {
	right := openVocabulary(t, nil)
	for limit, want := range map[int][]int32{0: {2, 3}, 2: {2, 3}, 3: {2, 4, 3}, 5: {2, 4, 9, 6, 3}, 9: {2, 4, 9, 6, 3}} {
		assert.Equal(t, want, right.EncodeTruncated("ab c", limit).IDs, limit)
	}
	left := openVocabulary(t, files{"tokenizer_config.json": `{"truncation_side": "left"}`})
	assert.Equal(t, Encoding{IDs: []int32{2, 9, 6, 3}, Cut: true}, left.EncodeTruncated("ab c", 4))
}

func TestMaxLength(t *testing.T) {
	for want, beside := range map[int]files{
		512: {"tokenizer_config.json": `{"model_max_length": 1000000000000000019884624838656}`},
		300: {"tokenizer_config.json": `{"model_max_length": 300}`},
		256: {"tokenizer_config.json": `{"max_len": 256}`},
	} {
		assert.Equal(t, want, openVocabulary(t, beside).MaxLength(512))
	}
	assert.Equal(t, 512, openVocabulary(t, nil).MaxLength(512))
}

func TestVocabularySettings(t *testing.T) {
	for settings, want := range map[string][]int32{
		`{}`:                       {2, 4, 1, 1, 3},
		`{"do_lower_case": false}`: {2, 7, 8, 1, 3},
		`{"strip_accents": false}`: {2, 4, 8, 1, 3},
		`{"sep_token": {"content": "</s>"}, "cls_token": null}`: {2, 4, 1, 1, 10},
		`{"added_tokens_decoder": {"11": {"content": "new"}}}`:  {2, 4, 1, 11, 3},
	} {
		assert.Equal(t, want, openVocabulary(t, files{"tokenizer_config.json": settings}).Encode("A é new"), settings)
	}
	lowered, err := FromFolderWith(writeFolder(t, files{"vocab.txt": tinyVocabulary, "tokenizer_config.json": `{"do_lower_case": false}`}), Overrides{Lowercase: true})
	require.NoError(t, err)
	assert.Equal(t, []int32{2, 4, 3}, lowered.Encode("A"))
	assert.Equal(t, 11, lowered.Size())
}

func TestEnds(t *testing.T) {
	ends := func(tokenizer *Tokenizer) (ids []int32) {
		for id := range int32(tokenizer.Size()) {
			if tokenizer.IsEnd(id) {
				ids = append(ids, id)
			}
		}
		return ids
	}
	for generation, want := range map[string][]int32{`null`: {10}, `4`: {4}, `[4, 6]`: {4, 6}} {
		assert.Equal(t, want, ends(openVocabulary(t, files{
			"tokenizer_config.json": `{"eos_token": "</s>"}`, "generation_config.json": `{"eos_token_id": ` + generation + `}`,
		})))
	}
	metadata := readMetadata(t, "testdata/smollm/tokenizer.gguf")
	metadata["tokenizer.ggml.eot_token_id"] = int64(7)
	metadata["tokenizer.ggml.tokens"].([]string)[0] = "<|im_end|>"
	tokenizer, err := FromGGUF(metadata)
	require.NoError(t, err)
	assert.Equal(t, []int32{0, 2, 7}, ends(tokenizer))
}

func TestStream(t *testing.T) {
	for _, name := range []string{"gpt2", "llama2"} {
		tokenizer := open(t, filepath.Join("testdata", name))
		prompt := tokenizer.Encode("the")
		ids := tokenizer.Encode("the ferry 🦉")[len(prompt):]
		stream := tokenizer.NewStream(prompt)
		var parts []string
		for _, id := range ids {
			parts = append(parts, stream.Next(id))
		}
		assert.Equal(t, " ferry 🦉", strings.Join(parts, ""), name)
		assert.Equal(t, []string{"", "🦉"}, parts[len(parts)-2:], name)
		assert.Empty(t, stream.Flush())
		assert.Equal(t, "the ferry \ufffd", tokenizer.Decode(append(prompt, ids[:len(ids)-1]...)), name)
	}
}

func TestInvalidBytes(t *testing.T) {
	tokenizer := open(t, "testdata/gpt2")
	assert.Equal(t, tokenizer.Encode("a\ufffdb"), tokenizer.Encode("a\xffb"))
	assert.Empty(t, tokenizer.Decode([]int32{-1, maxID}))
	// What Python's bytes.decode gives with errors="replace", ? standing for U+FFFD.
	for bytes, want := range map[string]string{
		"\xf0\x9f\xa6a": "?a", "\x80\x80": "??", "\xe4\xbd\xe4\xbd\xa0": "?你", "\xed\xa0\x80": "???", "\xef\xbf\xbd\xa0": "??",
	} {
		var ids []int32
		for _, b := range []byte(bytes) {
			ids = append(ids, tokenizer.ids[string(runeOfByte[b])])
		}
		assert.Equal(t, strings.ReplaceAll(want, "?", replacement), tokenizer.Decode(ids), "%q", bytes)
	}
}

// tinyJSON is a tokenizer.json with one part replaced. Older files write merges as strings and give the model no type.
func tinyJSON(t testing.TB, key, value string) string {
	parts := map[string]json.RawMessage{"model": json.RawMessage(`{"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]}`)}
	parts[key] = json.RawMessage(value)
	content, err := json.Marshal(parts)
	require.NoError(t, err)
	return string(content)
}

func TestBareTokenizer(t *testing.T) {
	tokenizer := open(t, writeFolder(t, files{"tokenizer.json": tinyJSON(t, "decoder", "null")}))
	assert.Equal(t, []int32{1, 2, 0}, tokenizer.Encode("baba"))
	assert.Equal(t, "b ab", tokenizer.Decode([]int32{1, 2}))
}

func sequence(field, step string, n int) string {
	return `{"type": "Sequence", "` + field + `": [` + step + strings.Repeat(","+step, n-1) + `]}`
}

var refusedJSON = []struct{ key, value, want string }{
	{"model", `{"type": "Unigram", "vocab": [["a", 0]]}`, "unk_id names no token"},
	{"model", `{"vocab": [["a", "b"]]}`, "the vocabulary is damaged"},
	{"model", `{"type": "WordLevel"}`, `the model "WordLevel" is not supported`},
	{"model", `{"type": "BPE", "vocab": {}}`, "the vocabulary is empty"},
	{"model", `{"type": "BPE", "vocab": {"a": 2000000000}}`, "impossible id 2000000000"},
	{"model", `{"type": "BPE", "vocab": {"a": 0}, "merges": [["a", "a"]]}`, `the merge of "a" and "a" needs`},
	{"model", `{"type": "BPE", "vocab": {"a": 0}, "dropout": 0.1}`, `"dropout"`},
	{"model", `{"type": "BPE", "vocab": {"a": 0}, "end_of_word_suffix": "</w>"}`, `"end_of_word_suffix"`},
	{"model", `{"type": "WordPiece", "vocab": {"a": 0}}`, `the unknown token "[UNK]" is not in the vocabulary`},
	{"normalizer", `{"type": "Sequence", "normalizers": [{"type": "Precompiled"}]}`, "the Precompiled normalizer's table is damaged"},
	{"normalizer", `{"type": "Precompiled", "precompiled_charsmap": "/////w=="}`, "table is damaged"},
	{"normalizer", `{"type": "Nmt"}`, `the normalizer "Nmt"`},
	{"normalizer", `{"type": "Replace", "pattern": {"Regex": "^ +"}}`, "it uses ^"},
	{"pre_tokenizer", `{"type": "UnicodeScripts"}`, `the pre-tokenizer "UnicodeScripts"`},
	{"pre_tokenizer", `{"type": "Split", "behavior": "Removed"}`, "Split with behavior Removed"},
	{"pre_tokenizer", `{"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "a(?=b)"}}`, `the pattern "a(?=b)"`},
	{"pre_tokenizer", `{"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "\\w+"}}`, `it uses \w`},
	{"pre_tokenizer", `{"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "a*"}}`, "it matches empty text"},
	{"post_processor", `{"type": "Novel"}`, `the post-processor "Novel"`},
	{"post_processor", `{"type": "TemplateProcessing", "single": []}`, "exactly once"},
	{"post_processor", `{"type": "BertProcessing", "cls": ["a", 0], "sep": ["z", 9]}`, "the token 9 that goes around"},
	{"decoder", `{"type": "CTC"}`, `the decoder "CTC"`},
	{"decoder", `{"type": "Sequence", "decoders": [{"type": "Fuse"}, {"type": "ByteLevel"}]}`, "ByteLevel after Fuse"},
	{"added_tokens", `3`, "is damaged"},
	{"added_tokens", `[{"content": "` + strings.Repeat("a", maxTokenSize+1) + `"}]`, "has 4097 bytes, over the limit of 4096"},
	{"normalizer", sequence("normalizers", `{"type": "Replace", "pattern": {"String": "a"}, "content": "aa"}`, 11), "the limit of 1024 times"},
	{"pre_tokenizer", sequence("pretokenizers", `{"type": "ByteLevel"}`, 7), "the limit of 1024 times"},
	{"decoder", sequence("decoders", `{"type": "Fuse"}`, maxSteps+1), "65 steps, over the limit of 64"},
	{"post_processor", `{"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "a"}}, {}],
		"special_tokens": {"a": {"ids": [0` + strings.Repeat(",0", maxAround) + `]}}}`, "the limit of 1024 tokens beside"},
}

func TestRefusedFolders(t *testing.T) {
	for _, c := range refusedJSON {
		_, err := FromFolder(writeFolder(t, files{"tokenizer.json": tinyJSON(t, c.key, c.value)}))
		assert.ErrorContains(t, err, c.want)
		assert.ErrorContains(t, err, "tokenizer.json")
	}
	_, err := FromFolder(writeFolder(t, files{"tokenizer.json": tinyJSON(t, "decoder", sequence("decoders", "{}", maxStageSize/3))}))
	assert.ErrorContains(t, err, "over the limit of 1 MiB")
	_, err = FromFolder(writeFolder(t, files{"vocab.txt": "[UNK]\n"}))
	assert.ErrorContains(t, err, `"[CLS]" and "[SEP]" are not both`)
	_, err = FromFolder(t.TempDir())
	assert.ErrorIs(t, err, ErrNone)
}

func TestRefusedGGUF(t *testing.T) {
	for _, c := range []struct {
		name, key string
		value     any
		want      string
	}{
		{"gpt2", "model", "none", ErrNone.Error()},
		{"gpt2", "model", "t5", `the GGUF tokenizer "t5" is not supported`},
		{"gpt2", "pre", "falcon", `the GGUF pre-tokenizer "falcon" is not supported`},
		{"gpt2", "tokens", int64(3), "tokenizer.ggml.tokens is of type int64"},
		{"gpt2", "merges", []string{"no such"}, `the merge of "no" and "such"`},
		{"gpt2", "token_type", []int64{1}, "but 1 token types"},
		{"llama2", "scores", []float64{1}, "but 1 scores"},
		{"llama2", "bos_token_id", int64(9999), "the token 9999"},
	} {
		metadata := readMetadata(t, filepath.Join("testdata", c.name, "tokenizer.gguf"))
		metadata["tokenizer.ggml."+c.key] = c.value
		_, err := FromGGUF(metadata)
		assert.ErrorContains(t, err, c.want)
	}
}

func FuzzJSON(f *testing.F) {
	for _, c := range refusedJSON {
		f.Add(tinyJSON(f, c.key, c.value), "ab a")
	}
	for _, name := range []string{"bert", "llama2", "llama3", "roberta", "unigram"} {
		var parts map[string]json.RawMessage
		require.NoError(f, json.Unmarshal([]byte(fixture(f, name)), &parts))
		for key, value := range parts {
			f.Add(tinyJSON(f, key, string(value)), "ab  <s> né<mask>")
		}
	}
	f.Fuzz(func(t *testing.T, content, text string) {
		tokenizer, err := new(settings).fromJSON([]byte(content))
		if err == nil {
			checkAnyTokenizer(t, tokenizer, text)
		}
	})
}

// checkAnyTokenizer requires tokens that a model can look up, and valid text from them.
func checkAnyTokenizer(t *testing.T, tokenizer *Tokenizer, text string) {
	ids := tokenizer.Encode(text)
	for _, id := range ids {
		require.True(t, id >= 0 && int(id) < tokenizer.Size(), id)
	}
	require.True(t, utf8.ValidString(tokenizer.Decode(ids)))
	require.Len(t, tokenizer.EncodeTruncated(text, 4).IDs, min(len(ids), max(4, len(tokenizer.Encode("")))))
}

func FuzzVocabulary(f *testing.F) {
	f.Add(tinyVocabulary, `{"sep_token": {"content": "</s>"}, "added_tokens_decoder": {"11": {"content": "new", "lstrip": true}}}`, "A é new ab")
	f.Fuzz(func(t *testing.T, vocabulary, config, text string) {
		var s settings
		var keys map[string]json.RawMessage
		if json.Unmarshal([]byte(config), &keys) != nil || s.parse(keys) != nil {
			return
		}
		if tokenizer, err := s.fromVocabulary([]byte(vocabulary)); err == nil {
			checkAnyTokenizer(t, tokenizer, text)
		}
	})
}

func FuzzGGUF(f *testing.F) {
	for _, model := range []string{"llama", "gpt2"} {
		f.Add(model, "smollm", "<unk>,<s>,</s>,a,b,ab,▁,<0x63>", "a b", []byte{2, 3, 3, 1, 4, 1, 5, 6}, int64(1), "ab c<s>")
	}
	f.Fuzz(func(t *testing.T, model, pre, tokens, merges string, kinds []byte, marker int64, text string) {
		var types []int64
		var scores []float64
		for _, kind := range kinds {
			types, scores = append(types, int64(kind%8)), append(scores, float64(kind/8))
		}
		metadata := checkpoint.Metadata{}
		for key, value := range map[string]any{
			"model": model, "pre": pre, "tokens": strings.Split(tokens, ","), "merges": strings.Split(merges, ","),
			"token_type": types, "scores": scores, "bos_token_id": marker, "unknown_token_id": marker - 1,
		} {
			metadata["tokenizer.ggml."+key] = value
		}
		if tokenizer, err := FromGGUF(metadata); err == nil {
			checkAnyTokenizer(t, tokenizer, text)
		}
	})
}

func TestVocabularyAsEditorsSaveIt(t *testing.T) {
	tokenizer := open(t, writeFolder(t, files{"vocab.txt": "\ufeff" + strings.ReplaceAll(tinyVocabulary, "\n", "\r\n")}))
	assert.Equal(t, []int32{2, 0, 4, 9, 3}, tokenizer.Encode("[PAD] ab"))
}

func TestALongWordTakesLinearMemory(t *testing.T) {
	tokenizer := open(t, writeFolder(t, files{"tokenizer.json": tinyJSON(t, "model",
		`{"vocab": {"[UNK]": 0, "a": 1, "##a": 2}, "max_input_chars_per_word": 1000000000}`)}))
	word := strings.Repeat("a", 5000)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	ids := tokenizer.Encode(word)
	runtime.ReadMemStats(&after)
	assert.Len(t, ids, len(word))
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(100*len(word)))
}

func FuzzRoundTrip(f *testing.F) {
	f.Add("  it's 1234\t\n né 渡船 🙂\x00 ")
	tokenizers := []*Tokenizer{open(f, "testdata/smollm"), open(f, "testdata/llama3"), open(f, "testdata/llama2")}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.ContainsAny(text, "<"+spaceMark) {
			t.Skip("does not come back as it was")
		}
		for _, tokenizer := range tokenizers {
			require.Equal(t, text, tokenizer.Decode(tokenizer.Encode(text)))
		}
	})
}

func BenchmarkEncode(b *testing.B) {
	corpus, err := os.ReadFile("testdata/corpus.txt")
	require.NoError(b, err)
	text := strings.Repeat(string(corpus), 100)
	for _, name := range []string{"bert", "llama2", "llama3"} {
		tokenizer := open(b, filepath.Join("testdata", name))
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				tokenizer.Encode(text)
			}
		})
	}
}

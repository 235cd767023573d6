package tokenizer

import (
	"cmp"
	"fmt"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/scoria-gpu/scoria/models/internal/checkpoint"
)

// spaceMark is how SentencePiece writes a space.
const spaceMark = "▁"

// maxMergedLength bounds the search for a token's halves. SentencePiece makes tokens of at most 16 characters by default.
const maxMergedLength = 1024

// The values of tokenizer.ggml.token_type that need care.
const (
	typeUnknown     = 2
	typeControl     = 3
	typeUserDefined = 4
	typeUnused      = 5
)

// byteLevelKind is what a value of tokenizer.ggml.pre stands for.
type byteLevelKind struct {
	patterns    []string
	normalizers []normalizer
	// wholeWords is that of the BPE model. addsBegin counts where the file is silent.
	wholeWords, addsBegin bool
}

var (
	llama3Kind = byteLevelKind{patterns: []string{llama3Pattern}, wholeWords: true, addsBegin: true}
	// Qwen was trained on composed text, although llama.cpp leaves that step out.
	qwen2Kind = byteLevelKind{patterns: []string{qwen2Pattern}, normalizers: []normalizer{norm.NFC.String}}

	byteLevelKinds = map[string]byteLevelKind{
		"default": {patterns: []string{`[\p{P}$+<=>^~|]+`, gpt2Pattern, `\p{N}+`, `[0-9]{3}`}},
		"gpt-2":   {patterns: []string{gpt2Pattern}},
		"smollm":  {patterns: []string{`\p{N}`, gpt2Pattern}},
		"tekken":  {patterns: []string{tekkenPattern}, wholeWords: true, addsBegin: true},
		"llama3":  llama3Kind, "llama-bpe": llama3Kind, "llama-v3": llama3Kind,
		"qwen2": qwen2Kind, "deepseek-r1-qwen": qwen2Kind,
	}
)

// endTexts end generation in llama.cpp, whether or not the file says so.
var endTexts = []string{"<|endoftext|>", "<|end_of_text|>", "<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end|>"}

// ggufKeys reads the keys under tokenizer.ggml, and keeps the first error.
type ggufKeys struct {
	metadata checkpoint.Metadata
	err      error
}

func get[T checkpoint.Value](keys *ggufKeys, name string, fallback T) T {
	value, err := checkpoint.GetOr(keys.metadata, "tokenizer.ggml."+name, fallback)
	keys.fail(err)
	return value
}

func (k *ggufKeys) fail(err error) { k.err = cmp.Or(k.err, err) }

// token returns the token that a key names, or nothing.
func (k *ggufKeys) token(name string, fallback int64) []int32 {
	id := get(k, name+"_token_id", fallback)
	if id < 0 || id >= maxID {
		return nil
	}
	return []int32{int32(id)}
}

// FromGGUF reads the tokenizer in a GGUF file's metadata.
func FromGGUF(metadata checkpoint.Metadata) (*Tokenizer, error) {
	keys := &ggufKeys{metadata: metadata}
	model, texts := get(keys, "model", "none"), get[[]string](keys, "tokens", nil)
	switch {
	case keys.err != nil:
		return nil, keys.err
	case model == "none" || model == "no_vocab":
		return nil, ErrNone
	case model != "gpt2" && model != "llama":
		return nil, unsupported("GGUF tokenizer", model)
	}
	ids := make(map[string]int32, len(texts))
	for id, text := range texts {
		ids[text] = int32(id)
	}
	t, err := newTokenizer(ids)
	if err != nil {
		return nil, err
	}
	if model == "gpt2" {
		t.setByteLevel(keys)
	} else {
		t.setSentencePiece(keys, texts)
	}
	t.addTypedTokens(keys, texts)
	return t, cmp.Or(keys.err, t.checkTemplate())
}

func (t *Tokenizer) setByteLevel(keys *ggufKeys) {
	pre := cmp.Or(get(keys, "pre", ""), "default")
	kind, ok := byteLevelKinds[pre]
	if !ok {
		keys.fail(unsupported("GGUF pre-tokenizer", pre))
	}
	splitters, err := splitPatterns(kind.patterns...)
	keys.fail(err)

	merges, err := checkpoint.Get[[]string](keys.metadata, "tokenizer.ggml.merges")
	keys.fail(err)
	pairs := make([]mergePair, len(merges))
	for i, text := range merges {
		pairs[i] = parseMerge(text)
	}
	model := newBPE(t.ids)
	model.wholeWords, t.normalizers = kind.wholeWords, kind.normalizers
	keys.fail(model.addMerges(pairs))

	t.splitters, t.appendWord, t.decoders = append(splitters, spellBytes), model.appendWord, []decoder{unspellBytes}
	t.setMarkers(keys, kind.addsBegin, none, none)
}

func (t *Tokenizer) setSentencePiece(keys *ggufKeys, texts []string) {
	scores := get[[]float64](keys, "scores", nil)
	if len(scores) != len(texts) {
		keys.fail(fmt.Errorf("the GGUF tokenizer has %d tokens, but %d scores", len(texts), len(scores)))
		return
	}
	model := newBPE(t.ids)
	model.byteFallback, model.fuseUnknown = true, true
	if unknown := keys.token("unknown", 0); unknown != nil && int(unknown[0]) < t.size {
		model.unknown = unknown[0]
	}
	// SentencePiece joins any two neighbours that make a token, the best score first.
	for id, text := range texts {
		for i := 1; i < len(text) && len(text) <= maxMergedLength; i++ {
			model.addMerge(text[:i], text[i:], -scores[id])
		}
	}
	t.normalizers, t.appendWord = []normalizer{replace(" ", spaceMark)}, model.appendWord
	t.decoders = []decoder{decodeReplace(spaceMark, " "), decodeByteToken}
	if get(keys, "add_space_prefix", true) {
		t.normalizers, t.decoders = append(t.normalizers, prepend(spaceMark)), append(t.decoders, stripFromStart(" "))
	}
	t.setMarkers(keys, true, 1, 2)
}

// setMarkers sets the tokens that go around a text and end generation. Its arguments count where the file is silent.
func (t *Tokenizer) setMarkers(keys *ggufKeys, addBegin bool, begin, end int64) {
	if get(keys, "add_bos_token", addBegin) {
		t.prefix = keys.token("bos", begin)
	}
	if get(keys, "add_eos_token", false) {
		t.suffix = keys.token("eos", end)
	}
	t.ends = slices.Concat(keys.token("eos", end), keys.token("eot", none), keys.token("eom", none))
}

func (t *Tokenizer) addTypedTokens(keys *ggufKeys, texts []string) {
	types := get[[]int64](keys, "token_type", nil)
	if types != nil && len(types) != len(texts) {
		keys.fail(fmt.Errorf("the GGUF tokenizer has %d tokens, but %d token types", len(texts), len(types)))
		return
	}
	var added []addedToken
	for id, kind := range types {
		switch kind {
		case typeUnknown, typeControl, typeUserDefined:
			added = append(added, addedToken{ID: int32(id), Content: texts[id], Special: kind != typeUserDefined})
		case typeUnused:
			t.special[int32(id)] = true
		}
		if kind == typeControl && slices.Contains(endTexts, texts[id]) {
			t.ends = append(t.ends, int32(id))
		}
	}
	keys.fail(t.addTokens(added))
}

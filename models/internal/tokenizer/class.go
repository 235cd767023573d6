package tokenizer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// class is a tokenizer class of transformers 5. Most take only the vocabulary from tokenizer.json,
// and make the other parts from tokenizer_config.json.
type class struct {
	model      string            // the type that tokenizer.json must have
	tokens     map[string]string // special tokens, where the settings name none
	rebuild    func(file *jsonFile, s *settings)
	around     func(t *Tokenizer, s *settings) error // replaces the post-processor
	givesTypes bool
}

// asWritten is the class that takes all of tokenizer.json.
const asWritten = "TokenizersBackend"

var (
	bertTokens    = map[string]string{"unk": bertUnknown, "sep": "[SEP]", "pad": "[PAD]", "cls": "[CLS]", "mask": "[MASK]"}
	robertaTokens = map[string]string{"bos": "<s>", "eos": "</s>", "sep": "</s>", "cls": "<s>", "unk": "<unk>", "pad": "<pad>", "mask": "<mask>"}
	llamaTokens   = map[string]string{"unk": "<unk>", "bos": "<s>", "eos": "</s>"}
	gpt2Tokens    = map[string]string{"unk": "<|endoftext|>", "eos": "<|endoftext|>"}

	bertClass  = class{"WordPiece", bertTokens, rebuildBERT, between("cls_token", "sep_token", bertPair), true}
	llamaClass = class{model: "BPE", tokens: llamaTokens, rebuild: rebuildLlama}
	gpt2Class  = class{model: "BPE", tokens: gpt2Tokens, rebuild: setPrefixSpace}

	classes = map[string]class{
		asWritten: {}, "PreTrainedTokenizer": {}, "PythonBackend": {}, "BloomTokenizer": {},
		"BertTokenizer": bertClass, "ElectraTokenizer": bertClass, "MobileBertTokenizer": bertClass, "SqueezeBertTokenizer": bertClass,
		"DistilBertTokenizer": {"WordPiece", bertTokens, rebuildBERT, bertClass.around, false},
		"RobertaTokenizer":    {"BPE", robertaTokens, rebuildRoBERTa, between("cls_token", "sep_token", robertaPair), false},
		"XLMRobertaTokenizer": {"Unigram", robertaTokens, rebuildXLMRoBERTa, between("bos_token", "eos_token", robertaPair), false},
		"LlamaTokenizer":      llamaClass, "CodeLlamaTokenizer": llamaClass,
		"GPT2Tokenizer": gpt2Class, "GPTNeoXTokenizer": gpt2Class,
		"Qwen2Tokenizer": {model: "BPE", tokens: gpt2Tokens, rebuild: rebuildQwen2},
	}

	// modelClasses count where no file names a class.
	modelClasses = map[string]string{
		"bert": "BertTokenizer", "distilbert": "BertTokenizer", "roberta": "RobertaTokenizer",
		"xlm-roberta": "XLMRobertaTokenizer", "qwen3": "Qwen2Tokenizer",
	}
)

// className includes the cases in which transformers knows better than the settings.
func (s *settings) className(file *jsonFile) string {
	name := strings.TrimSuffix(cmp.Or(s.Class, s.model.Class, modelClasses[s.model.Type], asWritten), "Fast")
	switch {
	case s.model.Type == "qwen2":
		return "Qwen2Tokenizer"
	case s.model.Type == "mistral", name == "LlamaTokenizer" && slices.Concat(file.PreTokenizer, file.Decoder).has("ByteLevel"):
		return asWritten
	}
	return name
}

func (s *settings) applyClass(file *jsonFile, name string) (class, error) {
	c, known := classes[name]
	if !known {
		return c, unsupported("tokenizer_class", name)
	}
	if s.FixMistral && len(file.PreTokenizer) > 0 && file.PreTokenizer[0].Type == "Split" {
		file.PreTokenizer[0] = splitBy(tekkenPattern)
	}
	if c.rebuild == nil {
		return c, nil
	}
	if kind := file.Model.kind(); kind != c.model {
		return c, fmt.Errorf("its model is %.40s, and the tokenizer_class %s needs %s; %s must name the right class", kind, name, c.model, settingsFile)
	}
	for key, content := range c.tokens {
		if _, ok := s.named[key+"_token"]; !ok {
			s.named[key+"_token"] = settingToken{addedToken: addedToken{Content: content}}
		}
	}
	if s.Added != nil {
		file.AddedTokens = nil
	}
	if c.around != nil {
		file.PostProcessor = nil
	}
	c.rebuild(file, s)
	return c, nil
}

// between puts two named tokens around a text.
func between(firstKey, lastKey string, pair func(first, last int32) template) func(*Tokenizer, *settings) error {
	return func(t *Tokenizer, s *settings) error {
		firstText, lastText := s.named[firstKey].Content, s.named[lastKey].Content
		first, last := t.find(firstText), t.find(lastText)
		if first == nil || last == nil {
			return fmt.Errorf("the tokens %.40q and %.40q are not both in the vocabulary", firstText, lastText)
		}
		t.prefix, t.suffix, t.pair = first[:1], last[:1], pair(first[0], last[0])
		return nil
	}
}

func splitBy(pattern string) *component {
	c := &component{Type: "Split", Behavior: "Isolated"}
	c.Pattern.Regex = pattern
	return c
}

// keepVocabulary puts a model's options back to their defaults.
func (m *jsonModel) keepVocabulary() {
	*m = jsonModel{Type: m.kind(), Vocab: m.Vocab, Merges: m.Merges, UnknownID: m.UnknownID, ids: m.ids}
}

func rebuildBERT(file *jsonFile, s *settings) {
	file.Model.keepVocabulary()
	file.Model.Unknown = new(s.named["unk_token"].Content)
	file.Normalizer = stage{{
		Type: "BertNormalizer", CleanText: true,
		Chinese: valueOr(s.Chinese, true), Lowercase: valueOr(s.Lowercase, true), StripAccents: s.StripAccents,
	}}
	file.PreTokenizer = stage{{Type: "BertPreTokenizer"}}
	file.Decoder = stage{{Type: "WordPiece", Prefix: bertContinuation, Cleanup: true}}
}

func rebuildRoBERTa(file *jsonFile, s *settings) {
	file.Model.keepVocabulary()
	file.Normalizer, file.PreTokenizer, file.Decoder = nil, stage{{Type: "ByteLevel"}}, stage{{Type: "ByteLevel"}}
	setPrefixSpace(file, s)
}

// setPrefixSpace leaves the file's other steps. For GPT-2's class transformers 5 drops them,
// although models such as SmolLM2 were trained with theirs.
func setPrefixSpace(file *jsonFile, s *settings) {
	for _, c := range file.PreTokenizer {
		if c.Type == "ByteLevel" {
			c.AddPrefixSpace = new(valueOr(s.PrefixSpace, false))
		}
	}
}

func rebuildQwen2(file *jsonFile, s *settings) {
	file.Model.keepVocabulary()
	file.Normalizer, file.Decoder = stage{{Type: "NFC"}}, stage{{Type: "ByteLevel"}}
	file.PreTokenizer = stage{splitBy(qwen2Pattern), {Type: "ByteLevel", UseRegex: new(false)}}
	setPrefixSpace(file, s)
}

func rebuildXLMRoBERTa(file *jsonFile, s *settings) {
	file.Model.keepVocabulary()
	file.Model.UnknownID = new(int32(3))
	file.Normalizer = slices.DeleteFunc(file.Normalizer, func(c *component) bool { return c.Type != "Precompiled" })
	marks := &component{Type: "Metaspace", AddPrefixSpace: s.PrefixSpace}
	file.PreTokenizer, file.Decoder = stage{{Type: "WhitespaceSplit"}, marks}, stage{marks}
}

func rebuildLlama(file *jsonFile, s *settings) {
	file.Model.keepVocabulary()
	file.Model.FuseUnknown, file.Model.ByteFallback = true, true
	marks := &component{Type: "Metaspace", AddPrefixSpace: s.PrefixSpace, PrependScheme: "first", Split: new(false)}
	if s.Legacy {
		marks.PrependScheme = "always"
	}
	spaces := &component{Type: "Replace", Content: " "}
	spaces.Pattern.String = spaceMark
	file.Normalizer, file.PreTokenizer, file.Decoder = nil, stage{marks}, stage{spaces, {Type: "ByteFallback"}, {Type: "Fuse"}}
	if valueOr(s.PrefixSpace, true) {
		file.Decoder = append(file.Decoder, &component{Type: "Strip", Content: " ", Start: 1})
	}
}

package tokenizer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"golang.org/x/text/unicode/norm"
)

// component is a normalizer, pre-tokenizer, post-processor or decoder of tokenizer.json. The type says which fields count.
type component struct {
	Type string
	// Sequence
	Normalizers, Pretokenizers, Processors, Decoders []*component
	// BertNormalizer
	CleanText    bool  `json:"clean_text"`
	Chinese      bool  `json:"handle_chinese_chars"`
	StripAccents *bool `json:"strip_accents"`
	Lowercase    bool
	// Prepend, Replace, Split and Strip
	Prepend, Content, Behavior string
	Pattern                    struct{ String, Regex string }
	Invert                     bool
	Start, Stop                int
	StripLeft                  bool `json:"strip_left"`
	StripRight                 bool `json:"strip_right"`
	// Precompiled
	CharacterMap []byte `json:"precompiled_charsmap"`
	// ByteLevel, Digits and Metaspace
	AddPrefixSpace   *bool `json:"add_prefix_space"`
	UseRegex         *bool `json:"use_regex"`
	IndividualDigits bool  `json:"individual_digits"`
	Replacement      string
	PrependScheme    string `json:"prepend_scheme"`
	Split            *bool
	// WordPiece
	Prefix  string
	Cleanup bool
	// TemplateProcessing, BertProcessing and RobertaProcessing
	Single, Pair  []jsonItem
	SpecialTokens map[string]struct{ IDs []int32 } `json:"special_tokens"`
	Cls, Sep      [2]any                           // the text and the id
}

func addEach(steps stage, add func(*component) error) error {
	for _, step := range steps {
		if err := add(step); err != nil {
			return err
		}
	}
	return nil
}

var normalForms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

func (t *Tokenizer) addNormalizer(c *component) error {
	switch c.Type {
	case "BertNormalizer":
		t.normalizers = append(t.normalizers, bertNormalizers(c.CleanText, c.Chinese, c.Lowercase, c.StripAccents)...)
	case "NFC", "NFD", "NFKC", "NFKD":
		t.normalizers = append(t.normalizers, normalForms[c.Type].String)
	case "Lowercase":
		t.normalizers = append(t.normalizers, lowercase)
	case "Prepend":
		t.normalizers = append(t.normalizers, prepend(c.Prepend))
	case "Replace":
		if c.Pattern.String != "" {
			t.normalizers = append(t.normalizers, replace(c.Pattern.String, c.Content))
			break
		}
		expression, err := compile(c.Pattern.Regex)
		if err != nil {
			return fmt.Errorf("%w: %w", unsupported("pattern", c.Pattern.Regex), err)
		}
		t.normalizers = append(t.normalizers, func(text string) string { return expression.ReplaceAllLiteralString(text, c.Content) })
	case "Strip":
		t.normalizers = append(t.normalizers, strip(c.StripLeft, c.StripRight))
	case "Precompiled":
		table, err := parseCharacterMap(c.CharacterMap)
		t.normalizers = append(t.normalizers, table.normalize)
		return err
	default:
		return unsupported("normalizer", c.Type)
	}
	return nil
}

func (t *Tokenizer) addSplitter(c *component) error {
	steps, err := c.splitters()
	t.splitters = append(t.splitters, steps...)
	return err
}

func (c *component) splitters() (steps []splitter, err error) {
	switch c.Type {
	case "BertPreTokenizer":
		return bertSplitters, nil
	case "WhitespaceSplit":
		return []splitter{splitAtSpaces}, nil
	case "Digits":
		return []splitter{splitDigits(c.IndividualDigits)}, nil
	case "Metaspace":
		if !slices.Contains([]string{"always", "first", "never"}, c.prependScheme()) {
			return nil, unsupported("prepend_scheme", c.PrependScheme)
		}
		return metaspace(cmp.Or(c.Replacement, spaceMark), c.prependScheme(), valueOr(c.Split, true)), nil
	case "Split":
		if c.Behavior != "Isolated" || c.Invert {
			return nil, unsupported("pre-tokenizer", fmt.Sprintf("Split with behavior %s and invert %t", c.Behavior, c.Invert))
		}
		return splitPatterns(cmp.Or(c.Pattern.Regex, regexp.QuoteMeta(c.Pattern.String)))
	case "ByteLevel":
		if valueOr(c.UseRegex, true) {
			steps, err = splitPatterns(gpt2Pattern)
		}
		if valueOr(c.AddPrefixSpace, true) {
			steps = slices.Insert(steps, 0, startWithSpace)
		}
		return append(steps, spellBytes), err
	}
	return nil, unsupported("pre-tokenizer", c.Type)
}

func (c *component) prependScheme() string {
	if !valueOr(c.AddPrefixSpace, true) {
		return "never"
	}
	return cmp.Or(c.PrependScheme, "always")
}

func (t *Tokenizer) addDecoders(steps stage) error {
	if steps == nil {
		t.decoders = []decoder{separateBySpaces}
	}
	// Decoders here see one token at a time. After Fuse they would see the whole text, so only its start can be changed.
	fused := false
	return addEach(steps, func(c *component) error {
		switch {
		case c.Type == "Fuse":
			fused = true
		case c.Type == "Strip" && fused && c.Start == 1 && c.Stop == 0:
			t.decoders = append(t.decoders, stripFromStart(c.Content))
		case fused:
			return unsupported("decoder", c.Type+" after Fuse")
		case c.Type == "ByteLevel":
			t.decoders = append(t.decoders, unspellBytes)
		case c.Type == "ByteFallback":
			t.decoders = append(t.decoders, decodeByteToken)
		case c.Type == "Metaspace":
			t.decoders = append(t.decoders, decodeMetaspace(cmp.Or(c.Replacement, spaceMark), c.prependScheme() != "never"))
		case c.Type == "Replace" && c.Pattern.String != "":
			t.decoders = append(t.decoders, decodeReplace(c.Pattern.String, c.Content))
		case c.Type == "WordPiece":
			t.decoders = append(t.decoders, wordPieceDecoders(c.Prefix, c.Cleanup)...)
		default:
			return unsupported("decoder", c.Type)
		}
		return nil
	})
}

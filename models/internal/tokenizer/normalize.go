package tokenizer

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

type normalizer func(text string) string

func (t *Tokenizer) normalize(text string) string {
	for _, step := range t.normalizers {
		text = step(text)
	}
	return text
}

func prepend(prefix string) normalizer {
	return func(text string) string {
		if text == "" {
			return ""
		}
		return prefix + text
	}
}

func replace(old, with string) normalizer {
	return func(text string) string { return strings.ReplaceAll(text, old, with) }
}

func strip(left, right bool) normalizer {
	return func(text string) string {
		if left {
			text = strings.TrimLeftFunc(text, unicode.IsSpace)
		}
		if right {
			text = strings.TrimRightFunc(text, unicode.IsSpace)
		}
		return text
	}
}

// lowercase maps each character alone. Only U+0130 becomes two, which package unicode cannot express.
func lowercase(text string) string {
	return strings.ToLower(strings.ReplaceAll(text, "\u0130", "i\u0307"))
}

var unicode8 = rangetable.Assigned("8.0.0")

// inBertCategory classifies as Hugging Face does for BERT, which is by Unicode 8.
func inBertCategory(r rune, categories ...*unicode.RangeTable) bool {
	return unicode.In(r, categories...) && unicode.Is(unicode8, r)
}

func bertNormalizers(clean, separateChinese, lower bool, stripAccents *bool) []normalizer {
	var steps []normalizer
	if clean {
		steps = append(steps, cleanText)
	}
	if separateChinese {
		steps = append(steps, spaceOutChinese)
	}
	if valueOr(stripAccents, lower) {
		steps = append(steps, norm.NFD.String, dropAccents)
	}
	if lower {
		steps = append(steps, lowercase)
	}
	return steps
}

func cleanText(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t' || r == '\n' || r == '\r':
			return ' '
		case r == unicode.ReplacementChar || inBertCategory(r, unicode.Cc, unicode.Cf, unicode.Co):
			return -1
		case unicode.IsSpace(r):
			return ' '
		}
		return r
	}, text)
}

// chinese is BERT's idea of the CJK ideographs.
var chinese = &unicode.RangeTable{
	R16: []unicode.Range16{{Lo: 0x3400, Hi: 0x4DBF, Stride: 1}, {Lo: 0x4E00, Hi: 0x9FFF, Stride: 1}, {Lo: 0xF900, Hi: 0xFAFF, Stride: 1}},
	R32: []unicode.Range32{
		{Lo: 0x20000, Hi: 0x2A6DF, Stride: 1}, {Lo: 0x2A700, Hi: 0x2B81F, Stride: 1},
		{Lo: 0x2B920, Hi: 0x2CEAF, Stride: 1}, {Lo: 0x2F800, Hi: 0x2FA1F, Stride: 1},
	},
}

func spaceOutChinese(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.Is(chinese, r) {
			out.WriteString(" " + string(r) + " ")
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func dropAccents(text string) string {
	return strings.Map(func(r rune) rune {
		if inBertCategory(r, unicode.Mn) {
			return -1
		}
		return r
	}, text)
}

func valueOr[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}

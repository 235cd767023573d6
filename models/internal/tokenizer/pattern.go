package tokenizer

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	// spacesEnding ends the patterns of all byte-level tokenizers. It matches a run of spaces, but leaves the last
	// of several to the word that follows. It is their only lookahead, which package regexp does not have.
	spacesEnding = `|\s+(?!\S)|\s+`

	gpt2Pattern   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+` + spacesEnding
	llama3Pattern = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+` + spacesEnding
	qwen2Pattern  = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+` + spacesEnding
	tekkenPattern = `[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+` +
		`|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*` +
		`|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+` + spacesEnding

	// spaceClass is Unicode's \s, where that of package regexp is ASCII's.
	spaceClass = `\t-\r\x{85}\p{Z}`
)

// splitPatterns returns, for each pattern, a splitter whose words are the matches and what lies between them.
func splitPatterns(patterns ...string) ([]splitter, error) {
	var splitters []splitter
	for _, pattern := range patterns {
		body, endsInSpaces := strings.CutSuffix(pattern, spacesEnding)
		if endsInSpaces {
			body += `|(\s+)`
		}
		expression, err := compile(body)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", unsupported("pattern", pattern), err)
		}
		splitters = append(splitters, func(text string, _ bool) []string { return splitMatches(expression, endsInSpaces, text) })
	}
	return splitters, nil
}

func splitMatches(expression *regexp.Regexp, endsInSpaces bool, text string) []string {
	var words []string
	for text != "" {
		match := expression.FindStringSubmatchIndex(text)
		if match == nil {
			return append(words, text)
		}
		start, end := match[0], match[1]
		if matchedSpaces := endsInSpaces && match[len(match)-1] >= 0; matchedSpaces && end < len(text) {
			if _, size := utf8.DecodeLastRuneInString(text[:end]); end-size > start {
				end -= size
			}
		}
		if start > 0 {
			words = append(words, text[:start])
		}
		words, text = append(words, text[start:end]), text[end:]
	}
	return words
}

// compile translates from Oniguruma's syntax, and refuses what package regexp would read differently.
func compile(pattern string) (*regexp.Regexp, error) {
	var out strings.Builder
	inClass := false
	for pattern != "" {
		size := 1
		if len(pattern) > 1 && (pattern[0] == '\\' || strings.HasPrefix(pattern, "[^") || inClass && strings.HasPrefix(pattern, "&&")) {
			size = 2
		}
		item := pattern[:size]
		pattern = pattern[size:]
		switch {
		case item == `\s` && inClass:
			item = spaceClass
		case item == `\s`:
			item = "[" + spaceClass + "]"
		case item == `\S` && !inClass:
			item = "[^" + spaceClass + "]"
		case item == `\d`:
			item = `\p{Nd}`
		case item[0] == '[' && !inClass, item == "]":
			inClass = item != "]"
		case item[0] == '[', item == "&&", !inClass && (item == "^" || item == "$"),
			size == 2 && strings.Contains("SDwWbBAzCQ", item[1:]):
			return nil, fmt.Errorf("it uses %s", item)
		}
		out.WriteString(item)
	}
	expression, err := regexp.Compile(out.String())
	if err == nil && expression.MatchString("") {
		return nil, errors.New("it matches empty text")
	}
	return expression, err
}

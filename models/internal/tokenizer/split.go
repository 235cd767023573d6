package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// splitter is a pre-tokenizer: it cuts text into words, none of them empty, that no token crosses.
// atStart says whether the text is the start of the whole input.
type splitter func(text string, atStart bool) []string

func splitAll(splitters []splitter, text string, atStart bool) []string {
	words := []string{text}
	for _, split := range splitters {
		var finer []string
		for i, word := range words {
			finer = append(finer, split(word, atStart && i == 0)...)
		}
		words = finer
	}
	return words
}

// splitBetween cuts between any two characters for which isBoundary holds.
func splitBetween(isBoundary func(before, after rune) bool) splitter {
	return func(text string, _ bool) []string {
		var words []string
		start, before := 0, rune(0)
		for i, r := range text {
			if i > 0 && isBoundary(before, r) {
				words, start = append(words, text[start:i]), i
			}
			before = r
		}
		return append(words, text[start:])
	}
}

func isolate(is func(rune) bool) splitter {
	return splitBetween(func(before, after rune) bool { return is(before) || is(after) })
}

func splitDigits(individually bool) splitter {
	if individually {
		return isolate(unicode.IsNumber)
	}
	return splitBetween(func(before, after rune) bool { return unicode.IsNumber(before) != unicode.IsNumber(after) })
}

func splitAtSpaces(text string, _ bool) []string { return strings.Fields(text) }

var bertSplitters = []splitter{
	splitAtSpaces,
	isolate(func(r rune) bool { return r < utf8.RuneSelf && unicode.IsSymbol(r) || inBertCategory(r, unicode.P) }),
}

// metaspace writes spaces as mark, and starts the text with one as scheme says: always, first or never.
func metaspace(mark, scheme string, split bool) []splitter {
	steps := []splitter{func(text string, atStart bool) []string {
		text = strings.ReplaceAll(text, " ", mark)
		if (scheme == "always" || scheme == "first" && atStart) && !strings.HasPrefix(text, mark) {
			text = mark + text
		}
		return []string{text}
	}}
	if split {
		steps = append(steps, splitBetween(func(_, after rune) bool { return string(after) == mark }))
	}
	return steps
}

func startWithSpace(text string, _ bool) []string {
	return []string{" " + strings.TrimPrefix(text, " ")}
}

// A byte-level vocabulary spells each byte as a visible character: itself if it is one, else the next from U+0100.
var runeOfByte, byteOfRune = func() (runes [256]rune, bytes map[rune]byte) {
	bytes = map[rune]byte{}
	spare := rune(len(runes))
	for b := range runes {
		r := rune(b)
		if r == ' ' || !unicode.IsPrint(r) {
			r = spare
			spare++
		}
		runes[b], bytes[r] = r, byte(b)
	}
	return runes, bytes
}()

func spellBytes(text string, _ bool) []string {
	spelled := make([]byte, 0, 2*len(text))
	for i := range len(text) {
		spelled = utf8.AppendRune(spelled, runeOfByte[text[i]])
	}
	return []string{string(spelled)}
}

package tokenizer

import (
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// longestCluster is the most bytes of a grapheme cluster that the tokenizers library looks up as a whole.
const longestCluster = 5

// characterMap is SentencePiece's table of replacements: a double-array trie whose leaves point to NUL-terminated texts.
type characterMap struct {
	trie         []byte // of 32-bit units
	replacements string
}

// parseCharacterMap takes the trie's size in four bytes, the trie, and the texts.
func parseCharacterMap(data []byte) (characterMap, error) {
	if len(data) >= 4 {
		size, rest := binary.LittleEndian.Uint32(data), data[4:]
		if uint64(size) <= uint64(len(rest)) && utf8.Valid(rest[size:]) {
			return characterMap{rest[:size], string(rest[size:])}, nil
		}
	}
	return characterMap{}, errors.New("the Precompiled normalizer's table is damaged")
}

func (m characterMap) longestReplacement() (size int) {
	for text := range strings.SplitSeq(m.replacements, "\x00") {
		size = max(size, len(text))
	}
	return size
}

// unit is 0 outside the trie, which matches no byte.
func (m characterMap) unit(index uint32) uint32 {
	if index >= uint32(len(m.trie)/4) {
		return 0
	}
	return binary.LittleEndian.Uint32(m.trie[4*index:])
}

// lookUp returns the replacement of the shortest key with which a text starts.
func (m characterMap) lookUp(text string) (string, bool) {
	const hasLeaf, isFar, isLeaf = 1 << 8, 1 << 9, 1 << 31
	children := func(unit uint32) uint32 { return unit >> 10 << (unit & isFar >> 6) }
	at := children(m.unit(0))
	for i := 0; i < len(text) && text[i] != 0; i++ {
		at ^= uint32(text[i])
		unit := m.unit(at)
		if unit&(isLeaf|0xFF) != uint32(text[i]) {
			break
		}
		if at ^= children(unit); unit&hasLeaf != 0 {
			start := min(int(m.unit(at)&^isLeaf), len(m.replacements))
			found, _, _ := strings.Cut(m.replacements[start:], "\x00")
			return strings.ToValidUTF8(found, replacement), true
		}
	}
	return "", false
}

func (m characterMap) normalize(text string) string {
	var out strings.Builder
	for cluster, state := "", -1; text != ""; {
		cluster, text, _, state = uniseg.FirstGraphemeClusterInString(text, state)
		if found, ok := m.lookUp(cluster); ok && len(cluster) <= longestCluster {
			out.WriteString(found)
			continue
		}
		for _, r := range cluster {
			if found, ok := m.lookUp(string(r)); ok {
				out.WriteString(found)
			} else {
				out.WriteRune(r)
			}
		}
	}
	return out.String()
}

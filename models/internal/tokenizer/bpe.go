package tokenizer

import (
	"container/heap"
	"fmt"
	"strings"
)

// none stands for no token, and for no neighbour.
const none = -1

// bpe starts with a token for each character, and merges neighbours: lowest rank first, then leftmost.
type bpe struct {
	ids    map[string]int32
	merges map[[2]int32]merge

	unknown      int32 // or none, to drop a character that has no token
	fuseUnknown  bool
	byteFallback bool // spell such a character with the tokens <0x00> to <0xFF>
	wholeWords   bool // a word that is a token is not built by merges
}

type merge struct {
	rank float64
	id   int32
}

func newBPE(ids map[string]int32) *bpe {
	return &bpe{ids: ids, merges: map[[2]int32]merge{}, unknown: none}
}

// addMerge ranks the merge of two tokens.
func (b *bpe) addMerge(left, right string, rank float64) (ok bool) {
	leftID, hasLeft := b.ids[left]
	rightID, hasRight := b.ids[right]
	if !hasLeft || !hasRight {
		return false
	}
	id, ok := b.ids[left+right]
	if ok {
		b.merges[[2]int32{leftID, rightID}] = merge{rank, id}
	}
	return ok
}

// mergePair is the two tokens of a merge.
type mergePair [2]string

func parseMerge(text string) mergePair {
	left, right, _ := strings.Cut(text, " ")
	return mergePair{left, right}
}

// addMerges ranks merges by their order.
func (b *bpe) addMerges(pairs []mergePair) error {
	for rank, pair := range pairs {
		if !b.addMerge(pair[0], pair[1], float64(rank)) {
			return fmt.Errorf("the merge of %.40q and %.40q needs a token that is not in the vocabulary", pair[0], pair[1])
		}
	}
	return nil
}

func (b *bpe) appendWord(ids []int32, word string) []int32 {
	if id, ok := b.ids[word]; ok && b.wholeWords {
		return append(ids, id)
	}
	characters := b.characters(word)
	// A linked list and a heap, because Llama 2 takes a whole text as one word.
	symbols := make([]symbol, len(characters))
	for i, id := range characters {
		symbols[i] = symbol{id, i - 1, i + 1}
	}
	mergeAt := func(left int) (merge, bool) {
		if left == none || symbols[left].next == len(symbols) {
			return merge{}, false
		}
		m, ok := b.merges[[2]int32{symbols[left].id, symbols[symbols[left].next].id}]
		return m, ok
	}
	var queue candidates
	offer := func(left int) {
		if m, ok := mergeAt(left); ok {
			heap.Push(&queue, candidate{m, left})
		}
	}
	for i := range symbols {
		offer(i)
	}
	for len(queue) > 0 {
		best := heap.Pop(&queue).(candidate)
		if m, ok := mergeAt(best.left); !ok || m.id != best.id {
			continue // an earlier merge took one of the two
		}
		left := &symbols[best.left]
		right := &symbols[left.next]
		left.id, left.next, right.id = best.id, right.next, none
		if left.next < len(symbols) {
			symbols[left.next].previous = best.left
		}
		offer(left.previous)
		offer(best.left)
	}
	for i := 0; i < len(symbols); i = symbols[i].next {
		ids = append(ids, symbols[i].id)
	}
	return ids
}

func (b *bpe) characters(word string) []int32 {
	ids := make([]int32, 0, len(word))
	afterUnknown := false
	for _, r := range word {
		if id, ok := b.ids[string(r)]; ok {
			ids, afterUnknown = append(ids, id), false
		} else if bytes := byteTokens(b.ids, string(r)); b.byteFallback && bytes != nil {
			ids, afterUnknown = append(ids, bytes...), false
		} else if b.unknown != none && (!afterUnknown || !b.fuseUnknown) {
			ids, afterUnknown = append(ids, b.unknown), true
		}
	}
	return ids
}

// byteTokens spells a text with the tokens <0x00> to <0xFF>, or returns nil if the vocabulary lacks one.
func byteTokens(vocabulary map[string]int32, text string) []int32 {
	var ids []int32
	for i := range len(text) {
		id, ok := vocabulary[fmt.Sprintf("<0x%02X>", text[i])]
		if !ok {
			return nil
		}
		ids = append(ids, id)
	}
	return ids
}

type symbol struct {
	id             int32
	previous, next int
}

type candidate struct {
	merge
	left int
}

// candidates is a [heap.Interface].
type candidates []candidate

func (c candidates) Len() int      { return len(c) }
func (c candidates) Swap(i, j int) { c[i], c[j] = c[j], c[i] }
func (c *candidates) Push(x any)   { *c = append(*c, x.(candidate)) }

func (c candidates) Less(i, j int) bool {
	return c[i].rank < c[j].rank || c[i].rank == c[j].rank && c[i].left < c[j].left
}

func (c *candidates) Pop() any {
	last := (*c)[len(*c)-1]
	*c = (*c)[:len(*c)-1]
	return last
}

package models

import "slices"

// cachedTokens has, for each row of the caches, the tokens that the last sequence to end there left in it.
type cachedTokens [][]int32

// lend gives a sequence a row that no active one has: that where the tokens it keeps most outnumber those it overwrites.
// Only a conversation keeps any, so that a plain prompt costs and gives the same whatever came before it.
func (c cachedTokens) lend(s *sequence, active []*sequence) {
	best, found := 0, false
	for row, tokens := range c {
		if slices.ContainsFunc(active, func(other *sequence) bool { return other.row == row }) {
			continue
		}
		// The prompt's last token is always computed, for its logits.
		kept, most := 0, min(len(tokens), len(s.PromptTokens)-1)
		for len(s.Messages) > 0 && kept < most && tokens[kept] == s.PromptTokens[kept] {
			kept++
		}
		if gain := kept - (len(tokens) - kept); !found || gain > best {
			s.row, s.reused, best, found = row, kept, gain, true
		}
	}
	c[s.row] = c[s.row][:s.reused]
}

// takeBack notes what a conversation left when it ended or was cut short. Its last token was chosen, but need not have been computed.
func (c cachedTokens) takeBack(s *sequence) {
	if len(s.Messages) > 0 && len(s.tokens) > 0 {
		c[s.row] = slices.Concat(s.PromptTokens, s.tokens[:len(s.tokens)-1])
	}
}

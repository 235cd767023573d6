package tokenizer

// EncodeChat is [Tokenizer.Encode] without the tokens around the text, which a chat template writes itself.
func (t *Tokenizer) EncodeChat(text string) []int32 { return t.encodeBare(text) }

// IsSpecial reports whether a token is one that decoding leaves out.
func (t *Tokenizer) IsSpecial(id int32) bool { return t.special[id] }

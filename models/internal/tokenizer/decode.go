package tokenizer

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"
)

const replacement = string(utf8.RuneError)

// Decode returns the text of some tokens. It leaves out special tokens and those that are not in the vocabulary.
func (t *Tokenizer) Decode(ids []int32) string {
	stream := t.NewStream(nil)
	var text strings.Builder
	for _, id := range ids {
		text.WriteString(stream.Next(id))
	}
	return text.String() + stream.Flush()
}

// Stream decodes one token at a time. It serves one sequence and one goroutine.
type Stream struct {
	tokenizer *Tokenizer
	started   bool
	pending   string // the first bytes of a character
}

// NewStream returns a stream for the tokens that follow a prompt, which may be nil.
// The prompt decides whether the first of them keeps its leading space.
func (t *Tokenizer) NewStream(prompt []int32) *Stream {
	s := &Stream{tokenizer: t}
	for _, id := range prompt {
		s.Next(id)
	}
	return s
}

// Next returns the text that a token completes: always valid UTF-8, and empty in the middle of a character.
func (s *Stream) Next(id int32) string {
	piece, ok := s.tokenizer.texts[id]
	if !ok || s.tokenizer.special[id] {
		return ""
	}
	for _, step := range s.tokenizer.decoders {
		piece = step(piece, !s.started)
	}
	s.started = true
	s.pending += piece

	var text strings.Builder
	for utf8.FullRuneInString(s.pending) {
		r, size := utf8.DecodeRuneInString(s.pending)
		// All that could have started a character becomes one U+FFFD, as Unicode recommends.
		for r == utf8.RuneError && size < len(s.pending) && !utf8.FullRuneInString(s.pending[:size+1]) {
			size++
		}
		text.WriteRune(r)
		s.pending = s.pending[size:]
	}
	return text.String()
}

// Flush returns U+FFFD if the tokens ended in the middle of a character, and otherwise nothing.
func (s *Stream) Flush() string {
	if s.pending == "" {
		return ""
	}
	s.pending = ""
	return replacement
}

// decoder is one step from a token's spelling in the vocabulary to its bytes in the text.
type decoder func(piece string, first bool) string

func unspellBytes(piece string, _ bool) string {
	var bytes []byte
	for _, r := range piece {
		b, ok := byteOfRune[r]
		if !ok {
			return piece // an added token
		}
		bytes = append(bytes, b)
	}
	return string(bytes)
}

func decodeByteToken(piece string, _ bool) string {
	if len(piece) == len("<0x00>") && strings.HasPrefix(piece, "<0x") && strings.HasSuffix(piece, ">") {
		if b, err := hex.DecodeString(piece[3:5]); err == nil {
			return string(b)
		}
	}
	return piece
}

func decodeReplace(old, with string) decoder {
	return func(piece string, _ bool) string { return strings.ReplaceAll(piece, old, with) }
}

func decodeMetaspace(mark string, prepended bool) decoder {
	return func(piece string, first bool) string {
		if first && prepended {
			return strings.ReplaceAll(piece, mark, "")
		}
		return strings.ReplaceAll(piece, mark, " ")
	}
}

func stripFromStart(prefix string) decoder {
	return func(piece string, first bool) string {
		if first {
			return strings.TrimPrefix(piece, prefix)
		}
		return piece
	}
}

func separateBySpaces(piece string, first bool) string {
	if first {
		return piece
	}
	return " " + piece
}

var cleanups = [][2]string{
	{" .", "."}, {" ?", "?"}, {" !", "!"}, {" ,", ","}, {" ' ", "'"}, {" n't", "n't"},
	{" 'm", "'m"}, {" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"},
}

func wordPieceDecoders(continuation string, cleanUp bool) []decoder {
	steps := []decoder{func(piece string, first bool) string {
		if rest, continues := strings.CutPrefix(piece, continuation); continues && !first {
			return rest
		}
		return separateBySpaces(piece, first)
	}}
	if cleanUp {
		for _, pair := range cleanups {
			steps = append(steps, decodeReplace(pair[0], pair[1]))
		}
	}
	return steps
}

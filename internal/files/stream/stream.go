// Package stream turns the bytes of an input into what they stand for, in the same way for every command.
package stream

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/dimchansky/utfbom"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const bufferSize = 64 << 10

var markedEncodings = map[utfbom.Encoding]encoding.Encoding{
	utfbom.Unknown: encoding.Nop, utfbom.UTF8: encoding.Nop,
	utfbom.UTF16LittleEndian: unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
	utfbom.UTF16BigEndian:    unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	utfbom.UTF32LittleEndian: utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM),
	utfbom.UTF32BigEndian:    utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
}

// Text is the one place where bytes become text. It drops a byte order mark, and decodes UTF-16 or UTF-32 after one.
// All other bytes pass as they are. It waits for the first four.
func Text(from io.Reader) io.Reader {
	rest, mark := utfbom.Skip(bufio.NewReaderSize(from, bufferSize))
	return markedEncodings[mark].NewDecoder().Reader(rest)
}

// ErrNUL is the error for what should be text, but has a NUL near its start.
var ErrNUL = errors.New("it has NUL bytes, so it is binary data of an unknown format, or is UTF-16 with no byte order mark; save text as UTF-8")

// WithLF turns each CRLF and each CR into LF, the only line end that encoding/csv knows.
func WithLF(text io.Reader) io.Reader { return &lineEnds{text: text} }

type lineEnds struct {
	text      io.Reader
	followsCR bool
}

func (l *lineEnds) Read(p []byte) (int, error) {
	n, err := l.text.Read(p)
	if !l.followsCR && bytes.IndexByte(p[:n], '\r') < 0 {
		return n, err
	}
	kept := p[:0]
	for _, c := range p[:n] {
		if c == '\r' {
			kept = append(kept, '\n')
		} else if c != '\n' || !l.followsCR {
			kept = append(kept, c)
		}
		l.followsCR = c == '\r'
	}
	return len(kept), err
}

const gzipMagic = "\x1f\x8b\x08"

// IsGzip reports whether a file with these first bytes is compressed with gzip.
func IsGzip(head []byte) bool { return bytes.HasPrefix(head, []byte(gzipMagic)) }

// Unpacked undoes gzip, and passes anything else as it is. It waits for the first bytes.
func Unpacked(from io.Reader) io.Reader {
	packed := bufio.NewReaderSize(from, bufferSize)
	head, err := packed.Peek(len(gzipMagic))
	if err != nil { // a terminal would wait again after its end
		return io.MultiReader(bytes.NewReader(head), failure{err})
	} else if !IsGzip(head) {
		return packed
	}
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		return gzipErrors{failure{err}}
	}
	return gzipErrors{unpacked}
}

type failure struct{ err error }

func (f failure) Read([]byte) (int, error) { return 0, f.err }

// gzipErrors says what a bare "unexpected EOF" is about.
type gzipErrors struct{ io.Reader }

func (g gzipErrors) Read(p []byte) (int, error) {
	n, err := g.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("cannot unpack gzip, so it may be cut short or damaged: %w", err)
	}
	return n, err
}

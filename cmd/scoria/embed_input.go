package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/files/spool"
)

const (
	// longestLine is far more than any model reads of a text.
	longestLine = 1 << 20
	// groupBytes is about the most of the input that is embedded at a time.
	groupBytes = 16 << 20
)

// textLines is a copy of the input, so that its lines are counted ahead and can be read again.
type textLines struct {
	copy  spool.Spool
	count int64
	// The numbers of the first such lines, from 1.
	firstCut, firstInvalid, firstWithCR, firstBlank int64
}

func readTextLines(ctx context.Context, input io.Reader) (*textLines, error) {
	t, done := new(textLines), make(chan error)
	go func() { // nothing can interrupt a read from a terminal
		select {
		case done <- t.copyFrom(input):
		case <-ctx.Done():
			_ = t.copy.Close()
		}
	}()
	select {
	case err := <-done:
		if err != nil {
			return nil, errors.Join(fmt.Errorf("standard input: %w", err), t.copy.Close())
		}
		return t, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// withoutByteOrderMark drops a mark from the start of UTF-8, and after that of UTF-16 decodes the text.
func withoutByteOrderMark(text io.Reader) io.Reader {
	return transform.NewReader(text, unicode.BOMOverride(transform.Nop))
}

// copyFrom ends each line with one LF.
func (t *textLines) copyFrom(input io.Reader) error {
	in := bufio.NewReaderSize(withoutByteOrderMark(input), longestLine)
	out := bufio.NewWriter(&t.copy)
	for {
		line, err := in.ReadSlice('\n')
		if len(line) > 0 {
			line = bytes.TrimRight(line, "\r\n")
			if err := t.inspect(line, err); err != nil {
				return err
			}
			_, _ = out.Write(line)
			if err := out.WriteByte('\n'); err != nil {
				return err
			}
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = in.ReadSlice('\n')
		}
		if errors.Is(err, io.EOF) {
			return out.Flush()
		} else if err != nil {
			return err
		}
	}
}

// inspect counts a line, given the error with which it was read.
func (t *textLines) inspect(line []byte, readErr error) error {
	t.count++
	hasCR, isCut := bytes.IndexByte(line, '\r') >= 0, errors.Is(readErr, bufio.ErrBufferFull)
	switch {
	case t.count <= 2 && bytes.IndexByte(line, 0) >= 0: // in UTF-16, one comes just before or just after the first LF
		return errors.New("it has NUL bytes, so it is not text, or is UTF-32, or UTF-16 with no byte order mark; save it as UTF-8")
	case t.count == 1 && hasCR && readErr != nil: // all of it would pass for one text
		return errors.New(`its lines end with CR alone; pass it through tr '\r' '\n'`)
	case hasCR:
		t.firstWithCR = cmp.Or(t.firstWithCR, t.count)
	case len(bytes.TrimSpace(line)) == 0:
		t.firstBlank = cmp.Or(t.firstBlank, t.count)
	}
	if isCut {
		t.firstCut = cmp.Or(t.firstCut, t.count)
	} else if t.firstInvalid == 0 && !utf8.Valid(line) {
		t.firstInvalid = t.count
	}
	return nil
}

func (t *textLines) notes() (all []string) {
	note := func(line int64, what string) {
		if line > 0 {
			all = append(all, fmt.Sprintf("line %d is the first that %s", line, what))
		}
	}
	note(t.firstBlank, "is blank; each such line gets a row, so that rows and lines match")
	note(t.firstInvalid, "is not UTF-8; bad bytes are read as U+FFFD")
	note(t.firstWithCR, "has a CR inside it, which does not start another text")
	note(t.firstCut, "was cut to "+units.Format(longestLine))
	return all
}

// groups gives all the lines, at most so many at a time.
func (t *textLines) groups(most int) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		in := bufio.NewReader(io.NewSectionReader(&t.copy, 0, math.MaxInt64))
		for left := t.count; left > 0; {
			var texts []string
			for size := 0; left > 0 && len(texts) < most && size < groupBytes; left-- {
				line, err := in.ReadString('\n')
				if err != nil {
					yield(nil, err)
					return
				}
				texts, size = append(texts, line[:len(line)-1]), size+len(line)
			}
			if !yield(texts, nil) {
				return
			}
		}
	}
}

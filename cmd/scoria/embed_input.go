package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// longestLine is far more than any model reads of a text.
	longestLine = 1 << 20
	// groupBytes is about the most of the input that is in RAM.
	groupBytes = 16 << 20
)

// textLines is the input in a temporary file, so that its lines are counted ahead and can be read again.
type textLines struct {
	file       *os.File
	isUnlinked bool
	count      int64
	// The numbers of the first such lines, from 1.
	firstCut, firstInvalid int64
}

func readTextLines(ctx context.Context, input io.Reader) (*textLines, error) {
	file, err := os.CreateTemp("", "scoria-*.txt")
	if err != nil {
		return nil, fmt.Errorf("cannot keep a copy of the input; set TMPDIR: %w", err)
	}
	// Where an open file can be removed, even a kill leaves nothing behind.
	t := &textLines{file: file, isUnlinked: os.Remove(file.Name()) == nil}
	done := make(chan error, 1)
	go func() { done <- t.copyFrom(input) }() // nothing can interrupt a read from a terminal
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("standard input: %w", err), t.close())
	}
	return t, nil
}

// copyFrom ends each line with one LF. It drops a byte order mark, after which it also reads UTF-16.
func (t *textLines) copyFrom(input io.Reader) error {
	in := bufio.NewReaderSize(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), longestLine)
	out := bufio.NewWriter(t.file)
	for {
		line, err := in.ReadSlice('\n')
		// All of such a file would pass for one text.
		if t.count == 0 && err != nil && bytes.ContainsRune(bytes.TrimSuffix(line, []byte("\r")), '\r') {
			return errors.New(`its lines end with CR alone; pass it through tr '\r' '\n'`)
		}
		if len(line) > 0 {
			t.count++
			if isCut := errors.Is(err, bufio.ErrBufferFull); isCut && t.firstCut == 0 {
				t.firstCut = t.count
			} else if !isCut && t.firstInvalid == 0 && !utf8.Valid(line) {
				t.firstInvalid = t.count
			}
			_, _ = out.Write(bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")))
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

// groups gives all the lines, at most so many at a time.
func (t *textLines) groups(most int) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		in := bufio.NewReader(io.NewSectionReader(t.file, 0, math.MaxInt64))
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

func (t *textLines) close() error {
	if err := t.file.Close(); err != nil || t.isUnlinked {
		return err
	}
	return os.Remove(t.file.Name())
}

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/files/spool"
	"github.com/scoria-gpu/scoria/internal/files/stream"
)

const (
	// longestLine is far more than any model reads of a text.
	longestLine = 1 << 20
	// groupBytes is about the most of the input that is embedded at a time.
	groupBytes = 16 << 20
)

// textLines is a copy of the input's texts, so that they are counted ahead and can be read again.
type textLines struct {
	copy  *spool.Spool // each text follows its length
	count int64
	// The numbers of the first such lines, from 1.
	firstCut, firstInvalid, firstWithCR, firstBlank int64
	otherNotes                                      []string

	out      io.Writer
	progress func(count int64)
}

// readTextLines reads one text a line.
func readTextLines(ctx context.Context, input io.Reader) (*textLines, error) {
	return readTexts(ctx, input, "", func(int64) {})
}

// readTexts reads a column of JSON Lines or CSV if it is given one, and otherwise one text a line.
func readTexts(ctx context.Context, input io.Reader, column string, progress func(count int64)) (*textLines, error) {
	t := &textLines{progress: progress}
	copied, err := spool.Make(ctx, func(out io.Writer) error {
		text := stream.Text(stream.Unpacked(input))
		if t.out = out; column != "" {
			return t.addColumn(text, column)
		}
		return t.addLines(text)
	})
	if err != nil {
		return nil, fmt.Errorf("standard input: %w", err)
	}
	t.copy = copied
	return t, nil
}

func (t *textLines) addLines(text io.Reader) error {
	in := bufio.NewReaderSize(text, longestLine+1)
	for {
		line, err := in.ReadSlice('\n')
		if len(line) > 0 {
			if err := t.addLine(bytes.TrimRight(line, "\r\n"), err == nil); err != nil {
				return err
			}
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = in.ReadSlice('\n')
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (t *textLines) addLine(line []byte, endsInLF bool) error {
	switch hasCR := bytes.IndexByte(line, '\r') >= 0; {
	case t.count < 2 && bytes.IndexByte(line, 0) >= 0: // in UTF-16, one comes just before or just after the first LF
		return stream.ErrNUL
	case t.count == 0 && hasCR && !endsInLF: // all of it would pass for one text
		return errors.New(`its lines end with CR alone; pass it through tr '\r' '\n'`)
	case hasCR:
		t.firstWithCR = cmp.Or(t.firstWithCR, t.count+1)
	case t.count == 0 && bytes.HasPrefix(line, []byte("{")) && json.Valid(line):
		t.otherNotes = append(t.otherNotes, "line 1 is JSON, and all of it is the text; embed takes one field with --column")
	}
	return t.add(string(line), t.count+1)
}

// add stores a text that starts on the given line.
func (t *textLines) add(text string, line int64) error {
	switch {
	case len(text) > longestLine:
		text, t.firstCut = text[:longestLine], cmp.Or(t.firstCut, line)
	case strings.TrimSpace(text) == "":
		t.firstBlank = cmp.Or(t.firstBlank, line)
	case t.firstInvalid == 0 && !utf8.ValidString(text):
		t.firstInvalid = line
	}
	t.count++
	t.progress(t.count)
	_, err := t.out.Write(append(binary.AppendUvarint(nil, uint64(len(text))), text...))
	return err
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
	return append(all, t.otherNotes...)
}

// groups gives all the texts, at most so many at a time.
func (t *textLines) groups(most int) iter.Seq2[[]string, error] { return t.growingGroups(most, most) }

// growingGroups is groups that start small and grow by half, so that the first results come soon.
// The sizes do not follow the clock, because a text's neighbours can change the last bits of its vector.
func (t *textLines) growingGroups(first, most int) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		in := bufio.NewReader(io.NewSectionReader(t.copy, 0, t.copy.Size()))
		for left, wanted := t.count, first; left > 0; wanted = min(wanted+(wanted+1)/2, most) {
			var texts []string
			for size := 0; left > 0 && len(texts) < wanted && size < groupBytes; left-- {
				length, err := binary.ReadUvarint(in)
				text := make([]byte, length)
				if err == nil {
					_, err = io.ReadFull(in, text)
				}
				if err != nil {
					yield(nil, err)
					return
				}
				texts, size = append(texts, string(text)), size+len(text)
			}
			if !yield(texts, nil) {
				return
			}
		}
	}
}

package matrixfile

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const (
	maxRecordSize = 64 << 20
	// blanks as a separator stands for any run of spaces and tabs.
	blanks        = ' '
	byteOrderMark = "\ufeff"
	// dosEndOfFile ends the files of some old Windows programs.
	dosEndOfFile = "\x1a"
)

var errLongLine = fmt.Errorf("is longer than the limit of %d MiB", maxRecordSize>>20)

var (
	// separatorLine is how Excel is told the separator.
	separatorLine = regexp.MustCompile(`^"?(?i:sep)=([[:punct:]\t ])"?[,;\t ]*$`)
	// spreadsheetError starts like a comment, but is a cell of a row.
	spreadsheetError = regexp.MustCompile(`^#(N/A|NV\b|[A-Z/0]+[!?]|####+[,;\t|])`)
)

// wideEncoding returns nil unless the text is UTF-16 or UTF-32. Numbers are
// spelled the same in all other encodings that are in use.
func wideEncoding(head []byte) encoding.Encoding {
	starts := func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) }
	switch {
	case starts("\xff\xfe\x00\x00"), starts("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case starts("\xff\xfe"), starts("\xfe\xff"), mostlyASCIIUnits(head, 0):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case mostlyASCIIUnits(head, 1):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}

// mostlyASCIIUnits recognises UTF-16 without a byte order mark. The low byte
// of each unit has the given index.
func mostlyASCIIUnits(head []byte, low int) bool {
	ascii := 0
	for i := 0; i+1 < len(head); i += 2 {
		if c := head[i+low]; head[i+1-low] == 0 && c >= '\t' && c <= '~' {
			ascii++
		}
	}
	return ascii*3 > len(head)
}

// watchedReader makes a pass over a file cancellable and observable.
type watchedReader struct {
	ctx      context.Context
	file     *io.SectionReader
	progress func(done, total int64)
	done     int64
}

func (w *watchedReader) Read(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := w.file.Read(p)
	if w.done += int64(n); n > 0 && w.progress != nil {
		w.progress(w.done, w.file.Size())
	}
	if errors.Is(err, io.EOF) && w.done < w.file.Size() {
		err = errShrank
	}
	return n, err
}

// fillingReader makes few, large reads out of a decoder's small ones. After each
// read the scanner searches its line from the start, which would take quadratic time.
type fillingReader struct{ io.Reader }

func (f fillingReader) Read(p []byte) (int, error) {
	n, err := io.ReadFull(f.Reader, p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	return n, err
}

// skippedLines counts lines of one kind for a note.
type skippedLines struct{ total, first int64 }

func (s *skippedLines) add(line int64) {
	if s.total++; s.total == 1 {
		s.first = line
	}
}

// recordReader splits text into the cells of one row at a time. Unlike
// encoding/csv, it takes CR line ends and runs of blanks, bounds a record and
// does not allocate for each one.
type recordReader struct {
	separator byte
	declared  bool // by a sep= line

	cells [][]byte // trimmed and unquoted; valid until next
	line  int64    // where the record starts
	err   error

	comments, emptyRows skippedLines
	joined              skippedLines // records that a quoted cell carries over several lines
	topComment          string       // the last comment above the first record

	lines     *bufio.Scanner
	linesRead int64
	unquoted  []byte
}

func newRecordReader(ctx context.Context, in input, separator byte, progress func(done, total int64)) *recordReader {
	const bufferSize = 256 << 10
	var text io.Reader = &watchedReader{ctx: ctx, file: io.NewSectionReader(in, 0, in.size), progress: progress}
	size := int(min(in.size+1, bufferSize))
	if wide := wideEncoding(in.head); wide != nil {
		text = fillingReader{wide.NewDecoder().Reader(bufio.NewReaderSize(text, size))}
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(make([]byte, size), maxRecordSize)
	lines.Split(scanAnyLineEnd)
	return &recordReader{separator: separator, lines: lines}
}

// scanAnyLineEnd is a bufio.SplitFunc for LF, CRLF and CR.
func scanAnyLineEnd(data []byte, atEOF bool) (int, []byte, error) {
	// Short searches keep a file with no LF from costing a buffer a line.
	const step = 512
	for start := 0; start < len(data); start += step {
		window := data[start:min(start+step, len(data))]
		window, _, hasLF := bytes.Cut(window, []byte{'\n'})
		window, _, hasCR := bytes.Cut(window, []byte{'\r'})
		end := start + len(window)
		switch {
		case hasCR && end+1 == len(data) && !atEOF:
			return 0, nil, nil
		case hasCR && bytes.HasPrefix(data[end:], []byte("\r\n")):
			return end + 2, data[:end], nil
		case hasCR || hasLF:
			return end + 1, data[:end], nil
		}
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

func (r *recordReader) nextLine() ([]byte, bool) {
	// After a failed read the scanner still yields the partial line it holds.
	more := r.lines.Scan()
	if r.err = r.lines.Err(); errors.Is(r.err, bufio.ErrTooLong) {
		r.err = fmt.Errorf("line %d %w", r.linesRead+1, errLongLine)
	}
	r.linesRead++
	return r.lines.Bytes(), more && r.err == nil
}

// next advances to a record that has some content. When it returns false,
// r.err is nil if the file has ended.
func (r *recordReader) next() bool {
	atTop := r.line == 0
	for {
		line, ok := r.nextLine()
		if !ok {
			return false
		}
		r.line = r.linesRead
		// Files that were joined have a mark at the start of each part.
		line = bytes.TrimPrefix(line, []byte(byteOrderMark))
		line = bytes.TrimSuffix(line, []byte(dosEndOfFile))
		if r.line == 1 {
			if match := separatorLine.FindSubmatch(line); match != nil {
				r.separator, r.declared = match[1][0], true
				continue
			}
		}
		if text := trimBlanks(line); len(text) > 0 && text[0] == '#' && !spreadsheetError.Match(text) {
			r.comments.add(r.line)
			if atTop {
				r.topComment = string(text[1:])
			}
			continue
		}
		if !r.split(line) {
			return false
		}
		if r.linesRead > r.line {
			r.joined.add(r.line)
		}
		if filledWidth(r.cells) > 0 {
			return true
		}
		r.emptyRows.add(r.line)
	}
}

func (r *recordReader) split(line []byte) bool {
	r.cells, r.unquoted = r.cells[:0], r.unquoted[:0]
	if bytes.IndexByte(line, '"') >= 0 {
		// A quoted cell may read more lines, which overwrite this one.
		line = bytes.Clone(line)
	}
	for {
		for len(line) > 0 && isBlank(line[0]) && (line[0] != r.separator || r.separator == blanks) {
			line = line[1:]
		}
		if len(line) == 0 && r.separator == blanks {
			return true
		}
		// Leave room for a trailing separator.
		if len(r.cells) > maxColumns {
			r.err = fmt.Errorf("line %d has more than the limit of %d columns (is the table transposed?)", r.line, maxColumns)
			return false
		}
		var cell []byte
		quoted, opened := len(line) > 0 && line[0] == '"', r.linesRead
		if quoted {
			if cell, line = r.unquote(line[1:]); r.err != nil {
				return false
			}
		}
		end := r.cellEnd(line)
		if rest := trimBlanks(line[:end]); !quoted {
			cell = rest
		} else if len(rest) > 0 && r.linesRead > opened {
			r.err = fmt.Errorf("line %d, column %d: the quote runs to the middle of a cell on line %d, and would swallow the rows between; close or remove it",
				opened, len(r.cells)+1, r.linesRead)
			return false
		} else if len(rest) > 0 {
			// Keep the stray quote, or "1"2 would pass for 12.
			cell = fmt.Appendf(nil, `"%s"%s`, cell, rest)
		}
		r.cells = append(r.cells, cell)
		if end == len(line) {
			return true
		}
		line = line[end+1:]
	}
}

func (r *recordReader) cellEnd(line []byte) int {
	if r.separator != blanks {
		if i := bytes.IndexByte(line, r.separator); i >= 0 {
			return i
		}
		return len(line)
	}
	for i, c := range line {
		if isBlank(c) {
			return i
		}
	}
	return len(line)
}

// unquote reads up to the closing quote, over line ends if need be, and
// returns what follows it on its line.
func (r *recordReader) unquote(line []byte) (cell, rest []byte) {
	start := len(r.unquoted)
	for {
		text, after, found := bytes.Cut(line, []byte{'"'})
		r.unquoted = append(r.unquoted, text...)
		switch {
		case found && bytes.HasPrefix(after, []byte{'"'}):
			r.unquoted, line = append(r.unquoted, '"'), after[1:]
		case found:
			return trimBlanks(r.unquoted[start:]), after
		default:
			next, ok := r.nextLine()
			if !ok || len(r.unquoted) > maxRecordSize {
				if r.err == nil {
					r.err = fmt.Errorf("line %d, column %d: the quote is never closed", r.line, len(r.cells)+1)
				}
				return nil, nil
			}
			r.unquoted, line = append(r.unquoted, '\n'), bytes.Clone(next)
		}
	}
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

// trimBlanks also trims no-break spaces, and is quick when there is nothing to do.
func trimBlanks(text []byte) []byte {
	visible := func(c byte) bool { return c > ' ' && c <= '~' }
	if len(text) == 0 || visible(text[0]) && visible(text[len(text)-1]) {
		return text
	}
	return bytes.TrimSpace(text)
}

// filledWidth counts cells, without the empty ones after trailing separators.
func filledWidth[S string | []byte](cells []S) int {
	n := len(cells)
	for n > 0 && len(cells[n-1]) == 0 {
		n--
	}
	return n
}

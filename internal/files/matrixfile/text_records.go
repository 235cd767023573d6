package matrixfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/scoria-gpu/scoria/internal/files/stream"
)

const (
	maxRecordSize = 64 << 20
	// blanks as a separator stands for any run of spaces and tabs.
	blanks = ' '
)

var errLongLine = fmt.Errorf("is longer than the limit of %d MiB", maxRecordSize>>20)

var (
	// separatorLine is how Excel is told the separator.
	separatorLine = regexp.MustCompile(`^"?(?i:sep)=([[:punct:]\t ])"?[,;\t ]*\n`)
	// spreadsheetError starts like a comment, but is a cell of a row.
	spreadsheetError = regexp.MustCompile(`^#(N/A|NV\b|[A-Z/0]+[!?]|####+[,;\t|])`)
	quotedCell       = regexp.MustCompile(`^\s*"([^"]*)"\s*$`)
	// paddedQuote is what encoding/csv would not take for the end of a cell.
	paddedQuote = regexp.MustCompile(`" +([,;|\t\n])`)
)

// recordReader gives the rows of a table. It hands encoding/csv a line at a time, and keeps comments from it.
type recordReader struct {
	cells []string // trimmed; valid until next
	line  int64    // where the record starts
	err   error

	declared                    bool   // the separator, by a sep= line
	topComment                  string // the last comment above the first record
	comments, emptyRows, joined lineCount

	csv       *csv.Reader
	allowance io.LimitedReader
	lines     *bufio.Reader
	linesRead int64
	record    []byte
	handed    int // bytes of the record
}

type lineCount struct{ first, total int64 }

func newRecordReader(file io.Reader, separator rune) *recordReader {
	r := &recordReader{allowance: io.LimitedReader{R: stream.WithLF(stream.Text(file))}}
	r.lines, r.csv = bufio.NewReader(&r.allowance), newSplitter(r, separator)
	return r
}

func newSplitter(text io.Reader, separator rune) *csv.Reader {
	c := csv.NewReader(text)
	c.Comma, c.TrimLeadingSpace, c.FieldsPerRecord, c.ReuseRecord = separator, separator != '\t', -1, true
	return c
}

// Read is for encoding/csv, which asks for a further line only while a quote is open.
func (r *recordReader) Read(p []byte) (int, error) {
	if r.handed == len(r.record) {
		if err := r.appendLine(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.record[r.handed:])
	r.handed += n
	return n, nil
}

func (r *recordReader) appendLine() error {
	line, err := r.lines.ReadBytes('\n')
	switch r.linesRead++; {
	case r.linesRead <= 2 && bytes.IndexByte(line, 0) >= 0:
		return stream.ErrNUL
	case r.allowance.N == 0 && err != nil:
		return fmt.Errorf("line %d %w", r.line, errLongLine)
	case err != nil && (len(line) == 0 || !errors.Is(err, io.EOF)):
		return err
	case r.csv.Comma != blanks && bytes.Count(line, []byte{byte(r.csv.Comma)}) > maxColumns:
		return fmt.Errorf("line %d has more than the limit of %d columns (is the table transposed?)", r.line, maxColumns)
	}
	// Files that were joined have a byte order mark at the start of each part, and old ones end in Ctrl-Z.
	if line = bytes.Trim(line, "\n\ufeff\x1a"); r.csv.Comma == blanks {
		line = bytes.ReplaceAll(bytes.TrimSpace(line), []byte("\t"), []byte(" "))
	}
	if line = append(line, '\n'); r.csv.Comma != blanks && bytes.Contains(line, []byte(`" `)) {
		line = paddedQuote.ReplaceAll(line, []byte(`"$1`))
	}
	r.record = append(r.record, line...)
	return nil
}

// next advances to a record that has some content. When it returns false, r.err is nil if the file has ended.
func (r *recordReader) next() bool {
	for atTop := r.line == 0; ; {
		r.record, r.handed, r.line, r.allowance.N = r.record[:0], 0, r.linesRead+1, int64(maxRecordSize-r.lines.Buffered())
		if r.err = r.appendLine(); errors.Is(r.err, io.EOF) {
			r.err = nil
			return false
		}
		switch text := bytes.TrimSpace(r.record); {
		case r.err != nil:
			return false
		case r.line == 1 && separatorLine.Match(r.record):
			r.csv, r.declared = newSplitter(r, rune(separatorLine.FindSubmatch(r.record)[1][0])), true
		case bytes.HasPrefix(text, []byte("#")) && !spreadsheetError.Match(text):
			if r.tally(&r.comments); atTop {
				r.topComment = string(text[1:])
			}
		case len(text) > 0 && r.split():
			return r.err == nil
		default:
			r.tally(&r.emptyRows)
		}
	}
}

func (r *recordReader) tally(lines *lineCount) {
	if lines.total++; lines.total == 1 {
		lines.first = r.line
	}
}

// split reports whether the record has any content, or an error.
func (r *recordReader) split() bool {
	r.cells, r.err = r.csv.Read()
	switch spansLines := r.linesRead > r.line; {
	case spansLines && (errors.Is(r.err, csv.ErrQuote) || errors.Is(r.err, csv.ErrBareQuote)):
		r.err = fmt.Errorf("line %d: a quote is never closed, or runs to the middle of a cell, and would swallow the rows below; close or remove it", r.line)
	case spansLines:
		r.tally(&r.joined)
	case errors.Is(r.err, csv.ErrBareQuote): // as in 12" disk
		lenient := newSplitter(bytes.NewReader(r.record), r.csv.Comma)
		lenient.LazyQuotes = true
		r.cells, r.err = lenient.Read()
	case errors.Is(r.err, csv.ErrQuote): // as in "Big" shop, from a writer that quotes nothing
		r.cells, r.err = strings.Split(string(r.record), string(r.csv.Comma)), nil
		if r.csv.Comma == blanks {
			r.cells = strings.Fields(string(r.record))
		}
		for i, cell := range r.cells {
			r.cells[i] = quotedCell.ReplaceAllString(cell, "$1")
		}
	}
	for i, cell := range r.cells {
		r.cells[i] = strings.TrimSpace(cell)
	}
	return r.err != nil || filledWidth(r.cells) > 0
}

// filledWidth counts cells, without the empty ones after trailing separators.
func filledWidth(cells []string) int {
	n := len(cells)
	for n > 0 && cells[n-1] == "" {
		n--
	}
	return n
}

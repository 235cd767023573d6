package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/files/stream"
)

const (
	// longestRecord bounds the memory of a line of JSON or a row of CSV, whose quote may never close.
	longestRecord = 64 << 20
	// headBytes is the start of the input that tells its format and holds its header.
	headBytes = 64 << 10
)

// recordLimit fails once a record has taken too many bytes.
type recordLimit struct {
	io.Reader
	taken int
}

func (l *recordLimit) Read(p []byte) (int, error) {
	if l.taken > longestRecord {
		return 0, fmt.Errorf("a row is longer than the limit of %s, or has a quote that is never closed", units.Format(longestRecord))
	}
	n, err := l.Reader.Read(p)
	l.taken += n
	return n, err
}

// addColumn reads JSON Lines if the text starts with a brace, and otherwise a table with a header.
func (t *textLines) addColumn(text io.Reader, name string) error {
	limit := &recordLimit{Reader: stream.WithLF(text)}
	head, err := io.ReadAll(io.LimitReader(limit, headBytes))
	add := func(text string, line int64) error {
		limit.taken = 0
		return t.add(text, line)
	}
	switch all, start := io.MultiReader(bytes.NewReader(head), limit), string(bytes.TrimSpace(head)); {
	case err != nil || start == "":
		return err
	case strings.Contains(start[:min(len(start), 512)], "\x00"):
		return stream.ErrNUL
	case jsonArray.MatchString(start):
		return errors.New("it is a JSON array, not JSON Lines; pass it through jq -c '.[]'")
	case start[0] == '{':
		return t.eachJSONField(all, name, add)
	default:
		header, err := findHeader(head, name)
		if err != nil {
			return err
		}
		if header.line > 1 {
			t.otherNotes = append(t.otherNotes, fmt.Sprintf("line %d is the header, and what is above it was skipped", header.line))
		}
		return header.eachCell(all, add)
	}
}

var jsonArray = regexp.MustCompile(`^\[\s*[{"]`)

func (t *textLines) eachJSONField(text io.Reader, name string, add func(text string, line int64) error) error {
	for in, number := bufio.NewReader(text), int64(1); ; number++ {
		line, readErr := in.ReadBytes('\n')
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return fmt.Errorf("line %d: %w", number, readErr)
		}
		if line = bytes.TrimSpace(line); len(line) > 0 {
			field, err := jsonField(bytes.TrimPrefix(line, []byte("\ufeff")), name) // as after cat
			if err != nil {
				return fmt.Errorf("line %d %w", number, err)
			}
			if !utf8.Valid(line) { // which decoding hides
				t.firstInvalid = cmp.Or(t.firstInvalid, number)
			}
			if err := add(field, number); err != nil {
				return err
			}
		}
		if readErr != nil {
			return nil
		}
	}
}

func jsonField(line []byte, name string) (text string, err error) {
	var object map[string]json.RawMessage
	if err := json.Unmarshal(line, &object); err != nil {
		return "", fmt.Errorf("is not one JSON object (jq -c . puts each on a line): %w", err)
	}
	switch field, ok := object[name]; {
	case !ok:
		return "", fmt.Errorf("has no field %q, only %s", name, someOf(slices.Sorted(maps.Keys(object))))
	case field[0] != '"':
		return "", fmt.Errorf("has %.20s in %q, not a string; fill the field or remove the line", field, name)
	default:
		err = json.Unmarshal(field, &text)
		return text, err
	}
}

func someOf(names []string) string { return fmt.Sprintf("%.40q", names[:min(len(names), 12)]) }

// tableHeader is the row of a table that has the wanted name.
type tableHeader struct {
	separator           rune
	line, column, width int
}

// findHeader takes the separator that gives the name soonest.
func findHeader(head []byte, name string) (best tableHeader, err error) {
	const mostTitles = 10
	var names []string
	// The first is in no text, so that a table of one column is not split at all.
	for _, separator := range "\x1f,\t;|" {
		rows := newRowReader(bytes.NewReader(head), separator)
		for i := range mostTitles {
			row, err := rows.Read()
			if err != nil {
				break
			}
			if i == 0 && len(row) > len(names) {
				names = row
			}
			column := slices.Index(row, name)
			if column < 0 {
				column = slices.IndexFunc(row, func(cell string) bool {
					return strings.EqualFold(norm.NFC.String(strings.TrimSpace(cell)), norm.NFC.String(name))
				})
			}
			if line, _ := rows.FieldPos(0); column >= 0 && (best.line == 0 || line < best.line) {
				best = tableHeader{separator, line, column, len(row)}
			}
		}
	}
	if best.line == 0 {
		return best, fmt.Errorf("it has no column %q; its first row has %s", name, someOf(names))
	}
	return best, nil
}

// newRowReader takes a quote inside a cell, as in 12", for a letter.
func newRowReader(text io.Reader, separator rune) *csv.Reader {
	rows := csv.NewReader(text)
	rows.Comma, rows.FieldsPerRecord, rows.LazyQuotes, rows.TrimLeadingSpace = separator, -1, true, separator != '\t'
	return rows
}

func (h tableHeader) eachCell(text io.Reader, add func(text string, line int64) error) error {
	var raw bytes.Buffer
	rows := newRowReader(io.TeeReader(text, &raw), h.separator)
	for {
		start := rows.InputOffset()
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		record := raw.Next(int(rows.InputOffset() - start))
		switch line, _ := rows.FieldPos(0); {
		case line <= h.line, h.width > 1 && len(row) == 1 && strings.TrimSpace(row[0]) == "":
		case h.hasStrayQuote(record):
			return fmt.Errorf(`line %d: a quote opens a cell but does not end it; put the cell in quotes and write each " in it as ""`, line)
		case len(row) <= h.column:
			return fmt.Errorf("line %d: the row ends before column %d, which has the texts", line, h.column+1)
		case strings.Join(row[min(h.width, len(row)):], "") != "":
			return fmt.Errorf("line %d: the row has %d cells, but the header has %d; put a text with %q in it in quotes", line, len(row), h.width, h.separator)
		default:
			if err := add(row[h.column], int64(line)); err != nil {
				return err
			}
		}
	}
}

// hasStrayQuote finds a record that would swallow the cells and rows after it.
func (h tableHeader) hasStrayQuote(record []byte) bool {
	if !bytes.Contains(record, []byte(`"`)) {
		return false
	}
	strict := newRowReader(bytes.NewReader(record), h.separator)
	strict.LazyQuotes = false
	_, err := strict.Read()
	return errors.Is(err, csv.ErrQuote) || err != nil && bytes.Contains(bytes.TrimSpace(record), []byte("\n"))
}

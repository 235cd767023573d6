package matrixfile

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/internal/files/spool"
)

// readText parses a table once, into a spool of float64 rows.
func readText(ctx context.Context, in input, o Options) (layout, []string, error) {
	s, err := sampleTable(ctx, in, o.Decimal)
	if err != nil {
		return layout{}, nil, err
	}
	var pairsNote string
	if o.Decimal == DecimalAuto {
		if pairsNote, err = s.checkCommaPairs(ctx, in); err != nil {
			return layout{}, nil, err
		}
	}
	t, err := findTable(s, o)
	if err != nil {
		return layout{}, nil, err
	}
	if err := t.assignRoles(o.Ignore); err != nil {
		return layout{}, nil, err
	}
	if pairsNote != "" {
		t.notes = append(t.notes, pairsNote)
	}
	p := &textParser{
		table:   t,
		options: o,
		records: newRecordReader(ctx, in, s.separator, o.Progress),
		numbers: numberReader{
			mark:      o.Decimal.mark(),
			separator: s.separator,
			lookAhead: func() (byte, int64, error) { return findMark(newRecordReader(ctx, in, s.separator, nil), t) },
		},
	}
	values := new(spool.Spool)
	l, err := p.parse(values)
	if err != nil {
		_ = values.Close()
		return layout{}, nil, err
	}
	p.noteSkipped()
	return l, t.notes, nil
}

// findMark returns the first decimal mark that a cell of data shows, if any.
func findMark(r *recordReader, t *table) (mark byte, line int64, err error) {
	for r.next() {
		if r.line < t.firstLine {
			continue
		}
		for column, cell := range r.cells[:min(len(r.cells), t.width)] {
			if mark := shownMark(cell); mark != 0 && t.roles[column] == columnData {
				return mark, r.line, nil
			}
		}
	}
	return 0, 0, r.err
}

type textParser struct {
	table   *table
	options Options
	records *recordReader
	numbers numberReader
	row     []float64
	// summary is the error to report if the row just parsed is the last.
	summary error
}

func (p *textParser) parse(values *spool.Spool) (layout, error) {
	buffer := bufio.NewWriterSize(values, 64<<10)
	var rows int64
	var encoded []byte
	for p.records.next() {
		if p.records.line < p.table.firstLine {
			continue
		}
		if err := p.parseRow(); err != nil {
			return layout{}, err
		}
		encoded = appendLittleEndian(encoded[:0], p.row)
		if _, err := buffer.Write(encoded); err != nil {
			return layout{}, err
		}
		rows++
	}
	if p.records.err != nil {
		return layout{}, p.records.err
	}
	if p.summary != nil {
		return layout{}, p.summary
	}
	l := layout{source: values, element: elementFloat64, names: p.table.dataNames()}
	if err := l.setShape([]int64{rows, int64(len(p.row))}); err != nil {
		return layout{}, err
	}
	return l, buffer.Flush()
}

func (p *textParser) parseRow() error {
	t, cells, line := p.table, p.records.cells, p.records.line
	if filled := filledWidth(cells); filled > t.width || len(cells) < t.width {
		return fmt.Errorf("line %d, column %d: the row has %s, but line %d has %d%s",
			line, min(filled, t.width)+1, count(filled, "cell"), t.widthLine, t.width, p.topLineHint())
	}
	p.row, p.summary = p.row[:0], nil
	for column, cell := range cells[:t.width] {
		switch role := t.roles[column]; {
		case role == columnData:
			v, ok := parsePlain(cell, p.numbers.mark)
			if !ok {
				var err error
				if v, err = p.parseCell(cell, column); err != nil {
					return fmt.Errorf("line %d, %s: %w", line, t.describe(column), err)
				}
			}
			p.row = append(p.row, v)
		case role == columnSpacer && len(cell) > 0:
			return fmt.Errorf("line %d, %s: %s is in a column that is empty above; fill the column or use --ignore %d",
				line, t.describe(column), quote(cell), column+1)
		case isSummaryLabel(cell):
			p.summary = fmt.Errorf("line %d, %s: %s in the last row looks like a summary of the others; remove the row, or rename it if it is data",
				line, t.describe(column), quote(cell))
		}
	}
	return nil
}

// isSummaryLabel recognises the totals under a spreadsheet, which would pass
// for data once the column with their label is ignored.
func isSummaryLabel(cell []byte) bool {
	cell = bytes.TrimSuffix(cell, []byte{':'})
	return slices.ContainsFunc(summaryLabels, func(label string) bool {
		return len(cell) == len(label) && strings.EqualFold(string(cell), label)
	})
}

var summaryLabels = []string{"total", "totals", "grand total", "sum"}

func (p *textParser) parseCell(cell []byte, column int) (float64, error) {
	v, err := p.numbers.read(cell, p.records.line)
	switch {
	case err == nil && overflowsFloat32(v):
		return 0, fmt.Errorf("%s is beyond the range of float32; rescale the data", quote(cell))
	case err == nil:
		return v, nil
	case !errors.Is(err, errNotANumber):
		return 0, fmt.Errorf("%s %w", quote(cell), err)
	case len(cell) == 0:
		return 0, fmt.Errorf("the cell is empty; fill it, remove the row or use --ignore %d", column+1)
	case isPlaceholder(string(cell)):
		return 0, fmt.Errorf("%s is not a finite number; replace it, remove the row or use --ignore %d", quote(cell), column+1)
	}
	hint := ""
	if t := p.table; p.records.line == t.firstLine && t.names == nil && p.options.Header == HeaderAuto {
		hint = ", or --header yes if this line names the columns"
	}
	return 0, fmt.Errorf("%s %w; correct it, or use --ignore %d to leave the column out%s", quote(cell), err, column+1, hint)
}

func (p *textParser) topLineHint() string {
	if p.records.line == p.table.firstLine {
		return "; start the line with # if it is not data"
	}
	return ""
}

// noteSkipped adds what only the whole file can tell.
func (p *textParser) noteSkipped() {
	t := p.table
	noteLines := func(lines skippedLines, noun string) {
		if lines.total == 1 {
			t.note("Skipped the %s on line %d.", noun, lines.first)
		} else if lines.total > 1 {
			t.note("Skipped %s, the first on line %d.", count(lines.total, noun), lines.first)
		}
	}
	if p.records.declared {
		t.note("Took the separator %s from line 1.", quote(string(p.records.separator)))
	}
	noteLines(p.records.comments, "comment")
	noteLines(p.records.emptyRows, "empty row")
	if joined := p.records.joined; joined.total > 0 {
		t.note("Joined lines into %s, the first on line %d, because a cell's quotes span them.", count(joined.total, "row"), joined.first)
	}
	if p.numbers.mark == ',' && p.options.Decimal == DecimalAuto {
		t.note("Read commas as decimal marks, as on line %d.", p.numbers.markLine)
	}
	if p.numbers.sawGrouped {
		t.note("Skipped thousands separators in numbers.")
	}
}

package matrixfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/scoria-gpu/scoria/internal/files/spool"
)

// textParser reads the body of a table.
type textParser struct {
	*table
	options Options
	records *recordReader
	// restart begins another pass over the file.
	restart func() *recordReader

	mark       Decimal // auto until a cell needs one
	markLine   int64   // the line that showed it, if any did
	sawGrouped bool
	row        []float64
	summaries  summaryWatch
}

// readText parses a table once, into a spool of float64 rows.
func readText(ctx context.Context, in input, o Options) (layout, []string, error) {
	s, pairsNote, err := sampleTable(ctx, in, o.Decimal)
	if err != nil {
		return layout{}, nil, err
	}
	t, err := findTable(s, o)
	if err != nil {
		return layout{}, nil, err
	}
	p := &textParser{
		table: t, options: o, mark: o.Decimal, records: newRecordReader(in.reader(ctx, o.Progress), s.csv.Comma),
		restart: func() *recordReader { return newRecordReader(in.reader(ctx, nil), s.csv.Comma) },
	}
	values := new(spool.Spool)
	l := layout{source: values, element: elementFloat64, names: t.namesOf(t.where(t.isData))}
	if err = values.Fill(p.parse); err == nil {
		err = l.setShape([]int64{p.summaries.rows, int64(len(p.row))})
	}
	summaryNote, summaryErr := p.summaries.verdict("line %d")
	if err = cmp.Or(err, summaryErr); err != nil {
		_ = values.Close()
		return layout{}, nil, err
	}
	l.mark = p.mark
	p.noteSkipped()
	return l, append(t.notes, pairsNote, summaryNote), nil
}

func (p *textParser) parse(values io.Writer) error {
	var encoded []byte
	for p.records.next() {
		if p.records.line < p.body[0].line {
			continue
		}
		if err := p.parseRow(p.records.cells, p.records.line); err != nil {
			return err
		}
		encoded = appendLittleEndian(encoded[:0], p.row)
		if _, err := values.Write(encoded); err != nil {
			return err
		}
	}
	return p.records.err
}

func (p *textParser) parseRow(cells []string, line int64) error {
	if filled := filledWidth(cells); filled > len(p.roles) || len(cells) < p.width {
		return fmt.Errorf("line %d, column %d: the row has %s, but line %d has %d; start the line with # if it is not data",
			line, min(filled, p.width)+1, count(filled, "cell"), p.widthLine, p.width)
	}
	p.row = p.row[:0]
	for column, cell := range cells[:min(len(cells), len(p.roles))] {
		switch role := p.roles[column]; {
		case role == columnData:
			v, err := p.parseCell(cell, column)
			if err != nil {
				return fmt.Errorf("line %d, %s: %w", line, p.describe(column), err)
			}
			p.row = append(p.row, v)
		case role == columnIgnored:
			p.summaries.addLabel(cell, column, line)
		case cell != "":
			return fmt.Errorf("line %d, %s: %s is in a column that is empty above; fill the column or use --ignore %d", line, p.describe(column), quote(cell), column+1)
		}
	}
	p.summaries.addRow(p.row, line)
	return nil
}

func (p *textParser) parseCell(cell string, column int) (float64, error) {
	if p.mark == DecimalAuto && strings.ContainsAny(cell, ".,") && isValue(cell) {
		// Semicolons suggest a country where 1.234 is a whole number.
		if p.findMark(); p.markLine == 0 && (p.records.csv.Comma == ';' || strings.Contains(cell, ",")) {
			return 0, ambiguityError(cell)
		}
	}
	v, isGrouped, ok := parseNumber(cell, p.mark)
	p.sawGrouped = p.sawGrouped || isGrouped
	switch {
	case !ok:
		return 0, p.cellError(cell, column)
	case overflowsFloat32(v):
		return 0, fmt.Errorf("%s is beyond the range of float32; rescale the data", quote(cell))
	case isGrouped && p.options.Decimal == DecimalAuto && strings.ContainsAny(cell, ".,") && shownMark(cell) == DecimalAuto:
		return 0, ambiguityError(cell) // one mistyped mark elsewhere must not scale this cell by 1000
	}
	return v, nil
}

// findMark takes the decimal mark of the first cell that shows one, or else a point. The main pass reports any error.
func (p *textParser) findMark() {
	for r := p.restart(); p.mark == DecimalAuto && r.next(); {
		for column, cell := range r.cells[:min(len(r.cells), p.width)] {
			if mark := shownMark(cell); p.mark == DecimalAuto && mark != DecimalAuto && r.line >= p.body[0].line && p.isData(column) {
				p.mark, p.markLine = mark, r.line
			}
		}
	}
	p.mark = cmp.Or(p.mark, DecimalPoint)
}

func ambiguityError(cell string) error {
	point, _, _ := parseNumber(cell, DecimalPoint)
	comma, _, _ := parseNumber(cell, DecimalComma)
	return fmt.Errorf("%s is ambiguous; use --decimal point to read it as %v or --decimal comma to read it as %v", quote(cell), point, comma)
}

func (p *textParser) cellError(cell string, column int) error {
	advice := fmt.Sprintf("remove the row or use --ignore %d", column+1)
	switch shown := shownMark(cell); {
	case cell == "":
		return errors.New("the cell is empty; fill it, " + advice)
	case isPlaceholder(cell):
		return fmt.Errorf("%s is not a finite number; replace it, %s", quote(cell), advice)
	case shown != DecimalAuto && p.markLine == 0:
		return fmt.Errorf("%s is not a number with --decimal %v", quote(cell), p.mark)
	case shown != DecimalAuto:
		return fmt.Errorf("%s has a decimal %v, but line %d has a decimal %v; use one throughout", quote(cell), shown, p.markLine, p.mark)
	case p.summaries.rows > 0 && isSummaryLabel(cell):
		return fmt.Errorf("%s looks like the label of a summary of the rows above; remove the row", quote(cell))
	case p.summaries.rows == 0 && p.names == nil && p.options.Header == HeaderAuto:
		advice += ", or --header yes if this line names the columns"
	}
	return fmt.Errorf("%s is not a number; correct it, %s", quote(cell), advice)
}

// noteSkipped adds what only the whole file can tell.
func (p *textParser) noteSkipped() {
	r := p.records
	if r.declared {
		p.note("Took the separator %s from line 1.", quote(string(r.csv.Comma)))
	}
	for i, lines := range []lineCount{r.comments, r.emptyRows} {
		if noun := []string{"comment", "empty row"}[i]; lines.total == 1 {
			p.note("Skipped the %s on line %d.", noun, lines.first)
		} else if lines.total > 1 {
			p.note("Skipped %s, the first on line %d.", count(lines.total, noun), lines.first)
		}
	}
	if r.joined.total > 0 {
		p.note("Joined lines into %s, the first on line %d, because a cell's quotes span them.", count(r.joined.total, "row"), r.joined.first)
	}
	if p.mark == DecimalComma && p.markLine > 0 {
		p.note("Read commas as decimal marks, as on line %d.", p.markLine)
	}
	if p.sawGrouped {
		p.note("Skipped thousands separators in numbers.")
	}
}

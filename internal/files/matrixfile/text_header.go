package matrixfile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// table is what the top of a text file says about the rows below it.
type table struct {
	columnList
	width     int   // cells in a row, with those that are left out
	widthLine int64 // a line that has that many
	body      []sampleRow
}

// findTable divides the sample into titles, a header and the body.
func findTable(s sample, o Options) (*table, error) {
	rows, t, valuesByWidth := s.rows, new(table), map[int]int{}
	for _, row := range rows {
		if valuesByWidth[len(row.cells)] += row.values; valuesByWidth[len(row.cells)] > valuesByWidth[t.width] {
			t.width = len(row.cells)
		}
	}
	typical := slices.IndexFunc(rows, func(row sampleRow) bool { return row.values > 0 && len(row.cells) == t.width })
	t.widthLine, t.body = rows[typical].line, rows[typical:]
	// A damaged row of data must be reported, not skipped as a title.
	start, header := typical, -1
	for i, row := range rows[:typical] {
		if t.resemblesData(row) && (row.values > 0 || o.Header != HeaderPresent) {
			start = min(start, i)
		} else if row.values == 0 && len(row.cells) >= t.width && len(row.cells) <= rows[typical].padded { // the last columns may be mostly empty
			start, header = typical, i
		}
	}
	comment := newRecordReader(strings.NewReader(s.topComment), s.csv.Comma)
	switch {
	case o.Header == HeaderAbsent && header >= 0:
		start, header = header, -1
	case o.Header == HeaderAbsent:
	case header >= 0:
		t.width, t.widthLine, t.names = len(rows[header].cells), rows[header].line, rows[header].cells
	case typical > 0 && t.lacksIndexName(rows[typical-1]):
		start, header, t.names = typical, typical-1, append([]string{""}, rows[typical-1].cells...)
	case start == 0 && comment.next() && filledWidth(comment.cells) == t.width && !slices.ContainsFunc(comment.cells, isValue) &&
		!slices.Contains(comment.cells[:t.width], "") && !countsColumns(rows[0]) && !t.hasMisplacedText(rows[0]):
		t.names = comment.cells[:t.width] // as numpy.savetxt writes a header
	case start > 0 && o.Header == HeaderPresent && rows[start-1].texts > t.width:
		header = start - 1 // names with spaces in them, which cannot be told apart
	default:
		if isHeader, err := t.isNumericHeader(s, rows[start], rows[start+1:], o); err != nil {
			return nil, err
		} else if isHeader {
			start, header, t.names = start+1, start, rows[start].cells
		}
	}
	if t.body = rows[start:]; len(t.body) == 0 {
		return nil, cmp.Or(s.err, fmt.Errorf("has no rows below the header on line %d", rows[header].line))
	}
	var titles []string
	for i, row := range rows[:start] {
		if i == header {
			t.note("Took line %d as the header: %s.", row.line, s.quote(row))
		} else {
			titles = append(titles, fmt.Sprintf("line %d %s", row.line, s.quote(row)))
		}
	}
	if len(titles) > 0 {
		t.note("Skipped text above the data: %s.", list(titles))
	}
	return t, t.assignRoles(o)
}

// isNumeric reports whether a column holds at least as many values as words.
func (t *table) isNumeric(column int) bool {
	lead := 0
	for _, row := range t.body {
		if cell := row.cell(column); isValue(cell) {
			lead++
		} else if cell != "" {
			lead--
		}
	}
	return column < t.width && lead >= 0
}

func (t *table) hasMisplacedText(row sampleRow) bool {
	for column, cell := range row.cells {
		if cell != "" && !isValue(cell) && t.isNumeric(column) {
			return true
		}
	}
	return false
}

// resemblesData tells a ragged or mistyped row from a title or a header.
func (t *table) resemblesData(row sampleRow) bool {
	if row.values > 0 {
		return isValue(row.cells[0]) && row.values >= row.texts || !t.hasMisplacedText(row)
	}
	// Where only one column is numeric, one typo leaves a row with no number.
	only := slices.IndexFunc(t.body[0].cells, isValue)
	return t.body[0].values == 1 && len(row.cells) == t.width && strings.IndexAny(strings.TrimLeft(row.cells[only], "+-."), "0123456789") == 0
}

// lacksIndexName recognises R's write.table and pandas' to_string, which number the rows in a column that has no cell in the header.
func (t *table) lacksIndexName(header sampleRow) bool {
	return header.padded == t.width-1 && len(header.cells) > 1 && (header.values == 0 || countsColumns(header)) &&
		(t.body[0].cells[0] == "0" || t.body[0].cells[0] == "1") && t.countsRows()
}

// countsRows reports whether the first column rises by one from row to row.
func (t *table) countsRows() bool {
	first, _ := strconv.Atoi(t.body[0].cells[0])
	for i, row := range t.body {
		if row.cells[0] != strconv.Itoa(first+i) {
			return false
		}
	}
	return true
}

// integerRun returns the first of a row's values and their step, which is 0 unless they rise evenly. All must be integers.
func integerRun(row sampleRow) (first, step, length int) {
	for _, cell := range row.cells {
		switch n, err := strconv.Atoi(cell); {
		case !isValue(cell):
			continue
		case err != nil:
			return 0, 0, 0
		case length == 0:
			first, step = n, 1
		case length == 1:
			step = max(n-first, 0)
		case n != first+length*step:
			step = 0
		}
		length++
	}
	return first, step, length
}

// countsColumns reports whether the row is 0, 1, 2..., which is how pandas names columns by default.
func countsColumns(row sampleRow) bool {
	first, step, _ := integerRun(row)
	return first == 0 && step == 1
}

// isNumericHeader decides about a first row that has numbers in it.
func (t *table) isNumericHeader(s sample, top sampleRow, below []sampleRow, o Options) (bool, error) {
	// Shorter runs and smaller integers are common in data. Years and wavelengths are not.
	const tellingRun, tellingSize = 3, 100
	first, step, length := integerRun(top)
	if o.Header == HeaderPresent || length == 0 || len(below) == 0 {
		return o.Header == HeaderPresent, nil
	}
	fractions := true // in every value below, as pandas writes floats
	for column, name := range top.cells {
		fractions = fractions && !(isValue(name) && slices.ContainsFunc(below, func(row sampleRow) bool { return wholeNumber.MatchString(row.cell(column)) }))
	}
	fromZero, long, unnamedIndex := countsColumns(top), step > 0 && length >= tellingRun, top.cells[0] == "" && below[0].cells[0] != ""
	switch large := first >= tellingSize && (long || length > 1 && step == 1); {
	case fromZero && (unnamedIndex || long && fractions):
		return true, nil
	case fromZero && (long || fractions), fractions && (long || large), unnamedIndex && (large || fractions):
		return false, fmt.Errorf("line %d: %s could be column names or a row of data; use --header yes or --header no", top.line, s.quote(top))
	case fromZero, large, unnamedIndex, fractions && length > 1:
		t.note("Took line %d, %s, as data; use --header yes if it names the columns.", top.line, s.quote(top))
	}
	return false, nil
}

// assignRoles decides which columns are read.
func (t *table) assignRoles(o Options) error {
	const tellingRows = 10
	t.roles = append(make([]columnRole, t.width), slices.Repeat([]columnRole{columnSpacer}, max(t.body[0].padded-t.width, 0))...)
	if err := t.applyFlags(o); err != nil {
		return err
	}
	var spacers []string
	for _, column := range t.where(t.isData) {
		switch name := t.name(column); {
		case len(o.Columns) > 0:
		case name == "" && len(t.body) > 1 && !slices.ContainsFunc(t.body, func(row sampleRow) bool { return row.cell(column) != "" }):
			t.roles[column], spacers = columnSpacer, append(spacers, t.describe(column))
		case column == 0 && t.names != nil && name == "", name == "Unnamed: 0": // as pandas calls an index that it has read back
			t.roles[column] = columnIgnored
			t.note("Left out column %d as a row index, since it has no name.", column+1)
		case column == 0 && t.width > 1 && len(t.body) >= tellingRows && t.countsRows(): // which would outweigh the real columns
			t.note("Kept %s, which looks like row numbers; use --ignore 1 to leave it out.", t.describe(column))
		}
	}
	if len(spacers) > 0 {
		t.note("Left out the empty %s.", list(spacers))
	}
	if !slices.Contains(t.roles, columnData) {
		return errNoColumnLeft
	}
	return nil
}

package matrixfile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// table is what the top of a text file says about the rows below it.
type table struct {
	width     int   // cells in a row, with those that are left out
	widthLine int64 // a line that has that many
	firstLine int64 // the first row of data
	names     []string
	roles     []columnRole
	body      []sampleRow
	notes     []string
}

func (t *table) note(format string, args ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format, args...))
}

// findTable divides the sample into titles, a header and the body.
func findTable(s *sample, o Options) (*table, error) {
	rows := s.rows
	t := &table{width: commonWidth(rows)}
	start := slices.IndexFunc(rows, func(row sampleRow) bool { return row.values > 0 && len(row.cells) == t.width })
	typical := rows[start]
	t.widthLine = typical.line

	// A header may name trailing columns that are mostly empty.
	header := -1
	for i, row := range rows[:start] {
		if row.values == 0 && len(row.cells) >= t.width && len(row.cells) <= typical.padded {
			header = i
		}
	}
	// A damaged row of data must be reported, not skipped as a title.
	numeric := numericColumns(rows[start:], t.width)
	rowNames := start > 0 && o.Header != HeaderAbsent && namesRowsToo(rows[start-1], rows[start:], t.width)
	for i := header + 1; i < start && !rowNames; i++ {
		if resemblesData(rows[i], numeric) {
			start = i
		}
	}

	switch {
	case header >= 0 && (o.Header == HeaderAbsent || o.Header == HeaderAuto && resemblesData(rows[header], numeric)):
		start, header = header, -1
	case header >= 0:
		t.width, t.widthLine, t.names = len(rows[header].cells), rows[header].line, rows[header].cells
	case o.Header == HeaderAbsent:
	case rowNames:
		header, t.names = start-1, append([]string{""}, rows[start-1].cells...)
	case start == 0 && s.topComment.texts == t.width && s.topComment.values == 0 && !countsColumns(rows[0]) && !hasTextIn(rows[0], numeric):
		t.names = s.topComment.cells // as numpy.savetxt writes a header
	case start > 0 && o.Header == HeaderPresent && rows[start-1].texts > t.width:
		header = start - 1 // names with spaces in them, which cannot be told apart
	default:
		isHeader, err := t.isNumericHeader(rows[start], rows[start+1:], o)
		if err != nil {
			return nil, err
		}
		if isHeader {
			header, t.names = start, rows[start].cells
			start++
		}
	}

	if start == len(rows) {
		if s.err != nil {
			return nil, s.err
		}
		return nil, fmt.Errorf("has no rows below the header on line %d", rows[header].line)
	}
	t.body, t.firstLine = rows[start:], rows[start].line
	t.noteSkipped(rows[:start], header, s.separator)
	return t, nil
}

func (t *table) noteSkipped(above []sampleRow, header int, separator byte) {
	var titles []string
	for i, row := range above {
		if i != header {
			titles = append(titles, fmt.Sprintf("line %d %s", row.line, row.quote(separator)))
		}
	}
	if len(titles) > 0 {
		t.note("Skipped text above the data: %s.", list(titles))
	}
	if header >= 0 {
		t.note("Took line %d as the header: %s.", above[header].line, above[header].quote(separator))
	}
}

func (row sampleRow) quote(separator byte) string {
	return quote(strings.Join(row.cells, string(separator)))
}

// commonWidth is the width of the rows that hold most of the values.
func commonWidth(rows []sampleRow) int {
	values := map[int]int{}
	best := 0
	for _, row := range rows {
		width := len(row.cells)
		if values[width] += row.values; values[width] > values[best] {
			best = width
		}
	}
	return best
}

// numericColumns marks the columns that hold at least as many values as words.
func numericColumns(rows []sampleRow, width int) []bool {
	numeric := make([]bool, width)
	for column := range numeric {
		numeric[column] = countKind(rows, column, cellValue) >= countKind(rows, column, cellText)
	}
	return numeric
}

func countKind(rows []sampleRow, column int, kind cellKind) int {
	n := 0
	for _, row := range rows {
		if column < len(row.kinds) && row.kinds[column] == kind {
			n++
		}
	}
	return n
}

func hasTextIn(row sampleRow, numeric []bool) bool {
	for column, kind := range row.kinds[:min(len(row.kinds), len(numeric))] {
		if kind == cellText && numeric[column] {
			return true
		}
	}
	return false
}

// resemblesData tells a ragged or mistyped row from a title or a header.
func resemblesData(row sampleRow, numeric []bool) bool {
	if row.values > 0 {
		return row.kinds[0] == cellValue && row.values >= row.texts || !hasTextIn(row, numeric)
	}
	// Where only one column is numeric, one typo leaves a row with no number.
	only := slices.Index(numeric, true)
	if only < 0 || slices.Contains(numeric[only+1:], true) || len(row.cells) != len(numeric) {
		return false
	}
	cell := strings.TrimLeft(row.cells[only], "+-.")
	return cell != "" && isDigit(cell[0])
}

// namesRowsToo recognises R's write.table and pandas' to_string, which number
// the rows in a first column that has no cell in the header.
func namesRowsToo(header sampleRow, body []sampleRow, width int) bool {
	if header.padded != width-1 || len(header.cells) < 2 || header.values > 0 && !countsColumns(header) {
		return false
	}
	return countsRowsFrom(body, 0) || countsRowsFrom(body, 1)
}

func countsRowsFrom(rows []sampleRow, first int) bool {
	for i, row := range rows {
		if row.cells[0] != strconv.Itoa(first+i) {
			return false
		}
	}
	return true
}

// integers returns the row's values if they are all integers.
func integers(row sampleRow) (values []int) {
	for column, cell := range row.cells {
		if row.kinds[column] != cellValue {
			continue
		}
		n, err := strconv.Atoi(cell)
		if err != nil {
			return nil
		}
		values = append(values, n)
	}
	return values
}

func risesBy(step int, values []int) bool {
	for i, n := range values {
		if n != values[0]+i*step {
			return false
		}
	}
	return step > 0 && len(values) > 0
}

// countsColumns reports whether the row is 0, 1, 2..., which is how pandas
// names columns by default.
func countsColumns(row sampleRow) bool {
	values := integers(row)
	return risesBy(1, values) && values[0] == 0
}

// allFractions reports whether every value under the numbers of top is written
// with a fraction or an exponent, as pandas writes floats.
func allFractions(top sampleRow, below []sampleRow) bool {
	for _, row := range below {
		for column, kind := range row.kinds[:min(len(row.kinds), len(top.kinds))] {
			if kind == cellValue && top.kinds[column] == cellValue && wholeNumber.MatchString(row.cells[column]) {
				return false
			}
		}
	}
	return true
}

// isNumericHeader decides about a first row that has numbers in it.
func (t *table) isNumericHeader(top sampleRow, below []sampleRow, o Options) (bool, error) {
	// Shorter runs and smaller integers are common in data. Years and wavelengths are not.
	const tellingRun, tellingSize = 3, 100
	if o.Header == HeaderPresent {
		return true, nil
	}
	names := integers(top)
	if len(names) == 0 || len(below) == 0 {
		return false, nil
	}
	even := len(names) > 1 && risesBy(names[1]-names[0], names)
	fromZero, long, fractions := countsColumns(top), even && len(names) >= tellingRun, allFractions(top, below)
	unnamedIndex := top.kinds[0] == cellEmpty && below[0].kinds[0] != cellEmpty
	large := names[0] >= tellingSize && (long || len(names) > 1 && risesBy(1, names))
	switch {
	case fromZero && (unnamedIndex || long && fractions):
		return true, nil
	case fromZero && (long || fractions), fractions && (long || large), unnamedIndex && (large || fractions):
		return false, fmt.Errorf("line %d: %s could be column names or a row of data; use --header yes or --header no",
			top.line, top.quote(','))
	case fromZero, large, unnamedIndex, fractions && len(names) > 1:
		t.note("Took line %d, %s, as data; use --header yes if it names the columns.", top.line, top.quote(','))
	}
	return false, nil
}

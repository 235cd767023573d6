package matrixfile

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// summaryRows is how many of a table's last rows are checked against those above them.
const summaryRows = 4

// The labels that people and programs give to a row that sums up the others.
var (
	totalLabels  = []string{"total", "totals", "grand total", "sum"}
	summaryWords = strings.Fields("total totals subtotal sum mean average avg median min max minimum maximum std stdev sd count all overall " +
		"summe gesamt mittelwert somme moyenne suma promedio totale totaal итого 合计 合計 总计 平均")
)

// summaryWatch finds a summary under a table, which would pass for an outlier or for a centre.
type summaryWatch struct {
	rows int64
	sums []float64
	last [summaryRows + 1]struct {
		line   int64
		values []float64
	}
	// The latest rows with a total's label, and with any label that a summary might have.
	total, suspect labelledRow
	blankColumns   []int // that have had a blank label
}

type labelledRow struct {
	row  int64 // from 1
	what string
}

func plainLabel(cell string) string { return strings.ToLower(strings.Trim(cell, ":.*_ ")) }

// isSummaryLabel reports whether a short cell starts or ends with a word such as Mean.
func isSummaryLabel(cell string) bool {
	const longestLabel = 40
	if len(cell) > longestLabel {
		return false
	}
	label := plainLabel(cell)
	first, _, _ := strings.Cut(label, " ")
	return slices.Contains(summaryWords, first) || slices.Contains(summaryWords, label[strings.LastIndexByte(label, ' ')+1:])
}

// addLabel takes a cell of the next row from a column that is left out.
func (w *summaryWatch) addLabel(cell string, column int, line int64) {
	isFirstBlank := cell == "" && !slices.Contains(w.blankColumns, column)
	if isFirstBlank {
		w.blankColumns = append(w.blankColumns, column)
	}
	if isFirstBlank && w.rows > 1 || isSummaryLabel(cell) {
		w.suspect = labelledRow{w.rows + 1, fmt.Sprintf("line %d, column %d: label %s", line, column+1, quote(cell))}
		if slices.Contains(totalLabels, plainLabel(cell)) {
			w.total = w.suspect
		}
	}
}

// addRow takes the values of the next row, and its number for a message.
func (w *summaryWatch) addRow(values []float64, line int64) {
	if w.rows++; w.sums == nil {
		w.sums = make([]float64, len(values))
	}
	for i, v := range values {
		w.sums[i] += v
	}
	slot := &w.last[w.rows%int64(len(w.last))]
	slot.line, slot.values = line, append(slot.values[:0], values...)
}

// verdict refuses a table that surely ends in a summary, and has a note for one that may. The place formats a row's number.
func (w *summaryWatch) verdict(place string) (note string, err error) {
	const advice = "remove the row, or give it another label if it is data"
	row, line := w.findByValues()
	switch {
	case w.total.row == w.rows && w.rows > 0:
		return "", fmt.Errorf("%s in the last row looks like a summary of the others; %s", w.total.what, advice)
	case row > 0 && w.suspect.row >= row:
		return "", fmt.Errorf("line %d looks like a summary: it has the sums or means of the rows above, and no ordinary label; %s", line, advice)
	case row > 0:
		return fmt.Sprintf("Kept "+place+", which has the sums or means of the rows above; remove it if it is a summary.", line), nil
	case w.suspect.row > max(w.rows-summaryRows, 0):
		return fmt.Sprintf("Kept a row that may be a summary (%s); if it is, remove it.", w.suspect.what), nil
	case w.total.row > 0:
		return fmt.Sprintf("Kept a row that may be a summary (%s); if it is, remove it.", w.total.what), nil
	}
	return "", nil
}

// findByValues returns the first of the last rows whose every value is the sum or the mean of those above, or 0.
func (w *summaryWatch) findByValues() (found, line int64) {
	for row := w.rows; row > max(w.rows-summaryRows, 2); row-- {
		this, above := w.last[row%int64(len(w.last))], w.last[(row-1)%int64(len(w.last))]
		matches := !slices.Equal(this.values, above.values) && !isZero(this.values)
		for i, v := range this.values {
			w.sums[i] -= v
			matches = matches && (math.Abs(v-w.sums[i]) <= 1e-3*math.Abs(v) || isRounded(v, w.sums[i]/float64(row-1)))
		}
		if matches {
			found, line = row, this.line
		}
	}
	return found, line
}

// isRounded reports whether shown is exact to as many digits as it has.
func isRounded(shown, exact float64) bool {
	_, decimals, _ := strings.Cut(strconv.FormatFloat(shown, 'f', -1, 32), ".")
	if decimals == "" { // many a small integer is the rounded mean of its column
		return math.Abs(shown-exact) <= min(0.5, 0.02*math.Abs(exact))+1e-9
	}
	return math.Abs(shown-exact) <= 0.5*math.Pow10(-len(decimals))+1e-6*math.Abs(exact)
}

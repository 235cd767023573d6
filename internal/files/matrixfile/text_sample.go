package matrixfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/internal/files/stream"
)

// The first rows of a table decide how all of it is read.
const minSampleRows, maxSampleRows, maxSampleSize = 8, 1000, 1 << 20

type sampleRow struct {
	line          int64
	cells         []string // without trailing empty cells
	padded        int      // the number of cells with those
	values, texts int
}

// cell returns "" past the end of the row.
func (row sampleRow) cell(column int) string {
	if column >= len(row.cells) {
		return ""
	}
	return row.cells[column]
}

// sample is the top of a file as split by one separator.
type sample struct {
	*recordReader
	rows []sampleRow
	// score says how much of it the separator turns into numbers.
	score float64
}

func takeSample(ctx context.Context, in input, separator rune, decimal Decimal) sample {
	const cellOverhead = 16
	s := sample{recordReader: newRecordReader(in.reader(ctx, nil), separator)}
	for size := 0; len(s.rows) < maxSampleRows && (size < maxSampleSize || len(s.rows) < minSampleRows) && s.next(); {
		row := sampleRow{line: s.line, cells: slices.Clone(s.cells[:filledWidth(s.cells)]), padded: len(s.cells)}
		for _, cell := range row.cells {
			if isValue(cell) && (decimal != DecimalPoint || shownMark(cell) != DecimalComma) {
				row.values++
			} else if cell != "" {
				row.texts++
			}
		}
		share := float64(row.values) / float64(row.values+row.texts)
		if separator == blanks && row.texts > 0 {
			share /= 2 // blanks also cut numbers out of names like "site 12"
		} else if separator != blanks && row.padded == 1 {
			share = 0 // a single column is left to blanks
		}
		s.rows, s.score, size = append(s.rows, row), s.score+share, size+len(s.record)+cellOverhead*row.padded
	}
	return s
}

func (s sample) quote(row sampleRow) string {
	return quote(strings.Join(row.cells, string(s.csv.Comma)))
}

// sampleTable tries each separator and keeps the best, or the first of equals.
func sampleTable(ctx context.Context, in input, decimal Decimal) (best sample, note string, err error) {
	separators, tried := "\t;|, ", map[rune]sample{}
	if decimal == DecimalComma {
		separators = "\t;| ,"
	}
	for i, separator := range separators {
		s := takeSample(ctx, in, separator, decimal)
		if errors.Is(s.err, errLongLine) || errors.Is(s.err, stream.ErrNUL) || ctx.Err() != nil { // with any separator
			return s, "", cmp.Or(ctx.Err(), s.err)
		}
		if tried[separator], err = s, cmp.Or(err, s.err); i == 0 || s.score > best.score {
			best = s
		}
	}
	switch {
	case len(best.rows) == 0:
		return best, "", cmp.Or(err, errors.New("has no rows, only empty lines or comments"))
	case !slices.ContainsFunc(best.rows, func(row sampleRow) bool { return row.values > 0 }):
		last := best.rows[len(best.rows)-1]
		return best, "", cmp.Or(err, fmt.Errorf("has no numbers up to line %d, which starts %s; expected rows of numbers with commas, semicolons, tabs, pipes or spaces between them",
			last.line, quote(last.cells[0])))
	case decimal != DecimalAuto || best.declared || best.csv.Comma != ',' && best.csv.Comma != blanks:
		return best, "", nil
	}
	for _, row := range best.rows { // 0,48 120 is 0 and 48120, or 0.48 and 120
		if best.csv.Comma == ',' && best.score == tried[blanks].score && row.texts == 0 && strings.Contains(strings.Join(row.cells, ""), " ") {
			return best, "", fmt.Errorf("line %d: %s could be split at commas or at spaces; use --decimal point for commas or --decimal comma for spaces", row.line, best.quote(row))
		}
	}
	note, err = checkCommaPairs(tried[','].rows)
	return best, note, err
}

var (
	wholeNumber = regexp.MustCompile(`^[-+]?[0-9]+$`)
	// Nobody writes a pair of integers as -0,5 or 1,05 or 1,5e3.
	unlikeIntegers = regexp.MustCompile(`^-0,|,0[0-9]|[eE]`)
)

// checkCommaPairs deals with tables whose every row is like 1,5: two integers, or one number with a decimal
// comma. Two integers are far more common, so they win with a note unless something speaks against them.
func checkCommaPairs(rows []sampleRow) (note string, err error) {
	example, line, isDoubtful := "", int64(0), false
	for _, row := range rows {
		switch pair := strings.Join(row.cells, ","); {
		case row.values == 0 && example == "" && len(row.cells) != 2, row.padded == 1 && wholeNumber.MatchString(pair):
			isDoubtful = true // a single name, or a single number
		case row.padded == 2 && row.values == 2 && isNumber(pair, DecimalComma):
			example, line, isDoubtful = cmp.Or(example, pair), cmp.Or(line, row.line), isDoubtful || unlikeIntegers.MatchString(pair)
		default:
			return "", nil
		}
	}
	if example == "" {
		return "", nil
	} else if isDoubtful {
		return "", fmt.Errorf("line %d: %s could be two columns or one number with a decimal comma; use --decimal point for two columns or --decimal comma for one", line, quote(example))
	}
	return fmt.Sprintf("Read rows like %s as two columns; use --decimal comma if they are single numbers.", quote(example)), nil
}

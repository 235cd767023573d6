package matrixfile

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The first rows of a table decide how all of it is read.
const (
	minSampleRows = 8
	maxSampleRows = 1000
	maxSampleSize = 1 << 20
)

type cellKind uint8

const (
	cellEmpty cellKind = iota
	cellValue          // a number, or a placeholder such as NaN
	cellText
)

type sampleRow struct {
	line   int64
	cells  []string // without trailing empty cells
	kinds  []cellKind
	padded int // the number of cells with those
	values int
	texts  int
}

// sample is the top of a file as split by one separator.
type sample struct {
	separator  byte
	declared   bool
	rows       []sampleRow
	topComment sampleRow
	err        error // what ended the sample early
}

func takeSample(ctx context.Context, in input, separator byte, decimal Decimal) *sample {
	const cellOverhead = 16
	r := newRecordReader(ctx, in, separator, nil)
	s := new(sample)
	for size := 0; len(s.rows) < maxSampleRows && (size < maxSampleSize || len(s.rows) < minSampleRows) && r.next(); {
		s.rows = append(s.rows, classify(r, decimal))
		for _, cell := range r.cells {
			size += len(cell) + cellOverhead
		}
	}
	s.separator, s.declared, s.err = r.separator, r.declared, r.err
	if r.split([]byte(r.topComment)) {
		s.topComment = classify(r, decimal)
	}
	return s
}

func classify(r *recordReader, decimal Decimal) sampleRow {
	row := sampleRow{line: r.line, padded: len(r.cells)}
	for _, cell := range r.cells[:filledWidth(r.cells)] {
		text, kind := string(cell), cellEmpty
		switch {
		case text == "":
		case isNumber(cell, '.'), decimal != DecimalPoint && isNumber(cell, ','), isPlaceholder(text):
			kind = cellValue
			row.values++
		default:
			kind = cellText
			row.texts++
		}
		row.cells, row.kinds = append(row.cells, text), append(row.kinds, kind)
	}
	return row
}

// score says how much of the sample its separator turns into numbers.
func (s *sample) score() float64 {
	var total float64
	for _, row := range s.rows {
		share := float64(row.values) / float64(row.values+row.texts)
		switch {
		case s.separator != blanks && row.padded == 1:
			share = 0 // a single column is left to blanks
		case s.separator == blanks && row.texts > 0:
			share /= 2 // blanks also cut numbers out of names like "site 12"
		}
		total += share
	}
	return total
}

// sampleTable tries each separator and keeps the best, or the first of equals.
func sampleTable(ctx context.Context, in input, decimal Decimal) (*sample, error) {
	separators := []byte{'\t', ';', '|', ',', blanks}
	if decimal == DecimalComma {
		separators = []byte{'\t', ';', '|', blanks, ','}
	}
	var best *sample
	var firstErr error
	for _, separator := range separators {
		s := takeSample(ctx, in, separator, decimal)
		if errors.Is(s.err, errLongLine) { // with any separator
			return nil, s.err
		}
		if best == nil || s.score() > best.score() {
			best = s
		} else if decimal == DecimalAuto && separator == blanks && best.separator == ',' && s.score() == best.score() {
			if err := best.checkSpacedThousands(); err != nil {
				return nil, err
			}
		}
		if firstErr == nil {
			firstErr = s.err
		}
		if s.declared {
			break
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	switch {
	case slices.ContainsFunc(best.rows, func(row sampleRow) bool { return row.values > 0 }):
		return best, nil
	case firstErr != nil:
		return nil, firstErr
	case len(best.rows) == 0:
		return nil, errors.New("has no rows, only empty lines or comments")
	}
	last := best.rows[len(best.rows)-1]
	return nil, fmt.Errorf("has no numbers up to line %d, which starts %s; expected rows of numbers with commas, semicolons, tabs, pipes or spaces between them",
		last.line, quote(last.cells[0]))
}

// checkSpacedThousands is for a sample that blanks split as well as commas do: 0,48 120 is 0 and 48120, or 0.48 and 120.
func (s *sample) checkSpacedThousands() error {
	for _, row := range s.rows {
		if row.texts == 0 && slices.ContainsFunc(row.cells, func(cell string) bool { return strings.Contains(cell, " ") }) {
			return fmt.Errorf("line %d: %s could be split at commas or at spaces; use --decimal point for commas or --decimal comma for spaces",
				row.line, row.quote(','))
		}
	}
	return nil
}

var (
	wholeNumber = regexp.MustCompile(`^[-+]?[0-9]+$`)
	commaNumber = regexp.MustCompile(`^[-+]?([0-9]+|[1-9][0-9]{0,2}(\.[0-9]{3})+),[0-9]+([eE][-+]?[0-9]+)?$`)
	// Nobody writes a pair of integers as -0,5 or 1,05 or 1,5e3.
	unlikeIntegers = regexp.MustCompile(`^-0,|,0[0-9]|[eE]`)
)

// checkCommaPairs deals with tables whose every row is like 1,5: two integers,
// or one number with a decimal comma. Two integers are far more common, so they
// win with a note unless something in the sample speaks against them.
func (s *sample) checkCommaPairs(ctx context.Context, in input) (note string, err error) {
	if s.declared || s.separator != ',' && s.separator != blanks {
		return "", nil
	}
	// Split by commas, a quoted "1,5" stays whole and so is in no doubt.
	split := s
	if s.separator != ',' {
		split = takeSample(ctx, in, ',', DecimalAuto)
	}
	var example string
	var line int64
	var doubtful bool
	for _, row := range split.rows {
		switch {
		case row.values == 0 && example == "":
			if len(row.cells) == 2 {
				return "", nil // two names
			}
			doubtful = true
		case row.padded == 1 && wholeNumber.MatchString(row.cells[0]):
			doubtful = true
		case len(row.cells) == 2 && row.padded == 2 && commaNumber.MatchString(row.cells[0]+","+row.cells[1]):
			pair := row.cells[0] + "," + row.cells[1]
			if example == "" {
				example, line = pair, row.line
			}
			doubtful = doubtful || unlikeIntegers.MatchString(pair)
		default:
			return "", nil
		}
	}
	switch {
	case example == "":
		return "", nil
	case doubtful:
		return "", fmt.Errorf("line %d: %s could be two columns or one number with a decimal comma; use --decimal point for two columns or --decimal comma for one",
			line, quote(example))
	}
	return fmt.Sprintf("Read rows like %s as two columns; use --decimal comma if they are single numbers.", quote(example)), nil
}

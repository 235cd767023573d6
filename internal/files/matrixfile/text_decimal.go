package matrixfile

import (
	"bytes"
	"errors"
	"fmt"
)

var errNotANumber = errors.New("is not a number")

// numberReader reads all the cells of a table with one decimal mark.
type numberReader struct {
	mark      byte  // 0 until a cell needs one
	markLine  int64 // the line that showed the mark; 0 if the user gave it
	separator byte
	// lookAhead finds the first cell of the table that shows the mark.
	lookAhead  func() (mark byte, line int64, err error)
	sawGrouped bool
}

func (d Decimal) mark() byte {
	switch d {
	case DecimalPoint:
		return '.'
	case DecimalComma:
		return ','
	}
	return 0
}

func otherMark(mark byte) byte {
	if mark == '.' {
		return ','
	}
	return '.'
}

func markName(mark byte) string {
	if mark == '.' {
		return "point"
	}
	return "comma"
}

// shownMark returns the only decimal mark that makes cell a number, or 0.
func shownMark(cell []byte) byte {
	switch point, comma := isNumber(cell, '.'), isNumber(cell, ','); {
	case point && !comma:
		return '.'
	case comma && !point:
		return ','
	}
	return 0
}

// read returns errors that continue a sentence whose subject is the cell.
func (r *numberReader) read(cell []byte, line int64) (float64, error) {
	if r.mark == 0 && bytes.ContainsAny(cell, ".,") {
		if err := r.settleMark(cell, line); err != nil {
			return 0, err
		}
	}
	mark := r.mark
	if mark == 0 {
		mark = '.'
	}
	n, ok := parseNumber(cell, mark)
	if ok && !n.grouped {
		return n.value, nil
	}
	other := otherMark(mark)
	rival, rivalOK := parseNumber(cell, other)
	switch {
	case !ok && !rivalOK:
		return 0, errNotANumber
	case !ok && r.markLine == 0:
		return 0, fmt.Errorf("is not a number with --decimal %s", markName(mark))
	case !ok:
		return 0, fmt.Errorf("has a decimal %s, but line %d has a decimal %s; use one throughout", markName(other), r.markLine, markName(mark))
	case rivalOK && rival.value != n.value && r.markLine != 0:
		// One mistyped mark elsewhere must not scale this cell by 1000.
		return 0, ambiguityError(cell)
	}
	r.sawGrouped = true
	return n.value, nil
}

func (r *numberReader) settleMark(cell []byte, line int64) (err error) {
	if r.mark = shownMark(cell); r.mark != 0 {
		r.markLine = line
		return nil
	}
	if !isNumber(cell, '.') {
		return errNotANumber
	}
	if r.mark, r.markLine, err = r.lookAhead(); err != nil || r.mark != 0 {
		return err
	}
	// Semicolons suggest a country where 1.234 is a whole number.
	if r.separator == ';' || bytes.ContainsRune(cell, ',') {
		return ambiguityError(cell)
	}
	r.mark, r.markLine = '.', line
	return nil
}

func ambiguityError(cell []byte) error {
	point, _ := parseNumber(cell, '.')
	comma, _ := parseNumber(cell, ',')
	return fmt.Errorf("is ambiguous; use --decimal point to read it as %v or --decimal comma to read it as %v", point.value, comma.value)
}

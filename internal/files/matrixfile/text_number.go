package matrixfile

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

var (
	// typography gives the ASCII of minus signs and thousands separators. \xa0 is the no-break space of Windows code pages.
	typography = strings.NewReplacer("\u2212", "-", "\u2019", "'", "\u00a0", " ", "\u202f", " ", "\xa0", " ")
	thousands  = regexp.MustCompile(`^[-+]?[1-9][0-9]{0,2}([,. '][0-9]{3})+$`)
	ungrouped  = strings.NewReplacer(",", "", ".", "", " ", "", "'", "")
	// placeholder is what programs write where they have no finite number.
	placeholder = regexp.MustCompile(`^(?i:[-+]?(nan|inf|infinity)|na|n/a|<na>|null|none|[-?])$`)
)

// parseNumber reads a cell with a decimal comma, or else a point. A number that is too large is infinite.
func parseNumber(cell string, mark Decimal) (value float64, isGrouped, ok bool) {
	if !isPlain(cell, mark.sign()) {
		cell = typography.Replace(cell)
		whole, _, _ := strings.Cut(cell, string(mark.sign()))
		if isGrouped = thousands.MatchString(whole); isGrouped {
			cell = ungrouped.Replace(whole) + cell[len(whole):]
		}
		if !isPlain(cell, mark.sign()) {
			return 0, false, false
		}
	}
	if mark == DecimalComma && !strings.HasSuffix(cell, ",") { // NumPy prints "1." but "1," is a number and a separator
		cell = strings.Replace(cell, ",", ".", 1)
	}
	value, err := strconv.ParseFloat(cell, 64)
	return value, isGrouped, err == nil || errors.Is(err, strconv.ErrRange)
}

// isPlain keeps from strconv the words that it would take too, such as "inf" and "0x1p3".
func isPlain(cell string, mark byte) bool {
	for _, c := range []byte(cell) {
		if c-'0' > 9 && c != mark && c != '-' && c != '+' && c != 'e' && c != 'E' {
			return false
		}
	}
	return true
}

func isNumber(cell string, mark Decimal) bool {
	_, _, ok := parseNumber(cell, mark)
	return ok
}

// shownMark returns the only decimal mark that makes cell a number, if there is such a one.
func shownMark(cell string) Decimal {
	switch point, comma := isNumber(cell, DecimalPoint), isNumber(cell, DecimalComma); {
	case point == comma:
		return DecimalAuto
	case point:
		return DecimalPoint
	}
	return DecimalComma
}

func isPlaceholder(cell string) bool {
	return placeholder.MatchString(cell) || spreadsheetError.MatchString(cell)
}

// isValue reports whether a cell is a number, or stands in for one.
func isValue(cell string) bool {
	return isNumber(cell, DecimalPoint) || isNumber(cell, DecimalComma) || isPlaceholder(cell)
}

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
	whole, fraction, hasMark := strings.Cut(cell, mark.sign())
	if !isPlain(whole) || !isPlain(fraction) {
		whole, fraction = typography.Replace(whole), typography.Replace(fraction)
		if isGrouped = thousands.MatchString(whole); isGrouped {
			whole = ungrouped.Replace(whole)
		}
		if !isPlain(whole) || !isPlain(fraction) {
			return 0, false, false
		}
	} else if mark != DecimalComma {
		whole, hasMark = cell, false // as strconv wants it
	}
	if hasMark {
		whole += "." + fraction
	}
	value, err := strconv.ParseFloat(whole, 64)
	// NumPy prints "1." but "1," is a number and a separator.
	return value, isGrouped, (err == nil || errors.Is(err, strconv.ErrRange)) && !strings.HasSuffix(cell, ",")
}

// isPlain keeps from strconv the words that it would take too, such as "inf" and "0x1p3".
func isPlain(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return (c < '0' || c > '9') && c != '-' && c != '+' && c != 'e' && c != 'E' })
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

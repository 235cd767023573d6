package matrixfile

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
)

// parsePlain reads the commonest cells quickly: a sign, at most 15 digits and
// the decimal mark, if one is given. The digits and the power of ten are both
// exact in float64, so their quotient is rounded correctly.
func parsePlain(cell []byte, mark byte) (float64, bool) {
	const maxDigits = 15
	negative := len(cell) > 0 && cell[0] == '-'
	if negative {
		cell = cell[1:]
	}
	if len(cell) == 0 || len(cell) > maxDigits {
		return 0, false
	}
	var digits int64
	decimals := 0
	for i, c := range cell {
		switch {
		case isDigit(c):
			digits = digits*10 + int64(c-'0')
		case c == mark && mark != 0 && decimals == 0 && i+1 < len(cell):
			decimals = len(cell) - i - 1
		default:
			return 0, false
		}
	}
	v := float64(digits) / powersOfTen[decimals]
	if negative {
		v = -v
	}
	return v, true
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14}

// number is a cell as read with one of the two decimal marks.
type number struct {
	value   float64 // infinite if the cell is too large
	grouped bool    // it has thousands separators
}

// groupSeparators may stand between thousands, except for the decimal mark.
// The last is the no-break space of Windows code pages.
var groupSeparators = []string{",", ".", " ", "'", "\u2019", "\u00a0", "\u202f", "\xa0"}

// parseNumber reads any decimal number. It checks the syntax itself because
// strconv would also take names and identifiers such as "inf" and "0x1p3".
func parseNumber(cell []byte, mark byte) (n number, ok bool) {
	plain := make([]byte, 0, 32)
	plain, cell = takeSign(plain, cell)
	whole := countDigits(cell)
	canGroup := whole >= 1 && whole <= 3 && cell[0] != '0'
	plain, cell = append(plain, cell[:whole]...), cell[whole:]
	for canGroup && len(cell) > 0 && cell[0] != mark {
		i := slices.IndexFunc(groupSeparators, func(s string) bool { return bytes.HasPrefix(cell, []byte(s)) })
		if i < 0 {
			break
		}
		if cell = cell[len(groupSeparators[i]):]; countDigits(cell) != 3 {
			return n, false
		}
		plain, cell, n.grouped = append(plain, cell[:3]...), cell[3:], true
	}
	fraction := 0
	if len(cell) > 0 && cell[0] == mark {
		// NumPy prints "1." but "1," is a number and a separator.
		if fraction = countDigits(cell[1:]); fraction == 0 && mark == ',' {
			return n, false
		}
		plain, cell = append(append(plain, '.'), cell[1:1+fraction]...), cell[1+fraction:]
	}
	if len(cell) > 0 && (cell[0] == 'e' || cell[0] == 'E') && !n.grouped {
		plain, cell = takeSign(append(plain, 'e'), cell[1:])
		exponent := countDigits(cell)
		if exponent == 0 {
			return n, false
		}
		plain, cell = append(plain, cell[:exponent]...), cell[exponent:]
	}
	if len(cell) > 0 || whole+fraction == 0 {
		return n, false
	}
	n.value, _ = strconv.ParseFloat(string(plain), 64) // can only be out of range
	return n, true
}

func takeSign(plain, cell []byte) (newPlain, rest []byte) {
	if len(cell) > 0 && (cell[0] == '-' || cell[0] == '+') {
		return append(plain, cell[0]), cell[1:]
	}
	if rest, ok := bytes.CutPrefix(cell, []byte("\u2212")); ok {
		return append(plain, '-'), rest
	}
	return plain, cell
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func countDigits(text []byte) int {
	for i, c := range text {
		if !isDigit(c) {
			return i
		}
	}
	return len(text)
}

func isNumber(cell []byte, mark byte) bool {
	_, ok := parseNumber(cell, mark)
	return ok
}

// isPlaceholder recognises what programs write where they have no finite number.
func isPlaceholder(cell string) bool {
	switch strings.ToLower(strings.TrimLeft(cell, "+-")) {
	case "nan", "inf", "infinity", "na", "n/a", "<na>", "null", "none", "?":
		return true
	}
	return cell == "-" || strings.HasPrefix(cell, "#") && spreadsheetError.MatchString(cell)
}

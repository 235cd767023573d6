// Package units reads, prints and rounds byte sizes.
package units

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
)

// Every unit is a power of two, also when it is written KB, MB or GB.
const (
	KiB = 1 << 10
	MiB = 1 << 20
	GiB = 1 << 30
)

const prefixes = "kmgt"

var sizePattern = regexp.MustCompile(`^(\d{1,20}(?:\.\d{1,20})?)\s*(?:([kmgt])(?:i?b)?|b|bytes)?$`)

// Parse reads a size such as 4096, 64MiB, 64 mb or 1.5G. A fraction of a byte is dropped.
func Parse(text string) (int64, error) {
	match := sizePattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return 0, fmt.Errorf("%q is not a size: write a number and a unit, such as 4096, 64KiB, 512MiB or 1.5GiB", text)
	}
	value, _ := new(big.Rat).SetString(match[1])
	if match[2] != "" {
		value.Mul(value, big.NewRat(1<<(10*(strings.Index(prefixes, match[2])+1)), 1))
	}
	bytes := new(big.Int).Quo(value.Num(), value.Denom())
	if !bytes.IsInt64() {
		return 0, fmt.Errorf("the size %q is too large", text)
	}
	return bytes.Int64(), nil
}

// Format prints a size for people, to one decimal.
func Format(bytes int64) string {
	value, unit := float64(bytes), "B"
	for _, prefix := range strings.ToUpper(prefixes) {
		if value < KiB {
			break
		}
		value, unit = value/KiB, string(prefix)+"iB"
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") + " " + unit
}

// DivideUp returns how many parts of a size it takes to cover n.
func DivideUp[T int | int64](n, size T) T { return (n + size - 1) / size }

// RoundUp returns the least multiple of step that is at least n.
func RoundUp[T int | int64](n, step T) T { return DivideUp(n, step) * step }

// RoundDown returns the greatest multiple of step that is at most n.
func RoundDown[T int | int64](n, step T) T { return n / step * step }

package units

import (
	"fmt"
	"math"
)

// FormatSI gives three digits and a decimal prefix, as in 1.5 GFLOP or 20 µs.
func FormatSI(value float64, unit string) string {
	const plain = 3
	prefixes, i := []string{"n", "µ", "m", "", "k", "M", "G", "T", "P", "E"}, plain
	if value > 0 {
		// What would print as 1000 takes the next prefix.
		i = min(max(plain+int(math.Floor(math.Log10(value/0.9995)/3)), 0), len(prefixes)-1)
	}
	return fmt.Sprintf("%.3g %s%s", value/math.Pow10(3*(i-plain)), prefixes[i], unit)
}

// FormatSeconds gives long times in hours.
func FormatSeconds(seconds float64) string {
	if seconds >= 999.5 {
		return fmt.Sprintf("%.3g h", seconds/3600)
	}
	return FormatSI(seconds, "s")
}

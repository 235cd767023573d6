package units

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "4096": 4096, "12 bytes": 12, "7B": 7, "1k": KiB, "64MiB": 64 * MiB, " 64 mb ": 64 * MiB,
		"1.5G": 3 * GiB / 2, "2TiB": 2048 * GiB, "0.001KiB": 1, "010": 10, "9223372036854775807": math.MaxInt64,
	} {
		got, err := Parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"": "not a size", "MiB": "not a size", "-1": "not a size", "1e3": "not a size", "1PiB": "not a size", "1,5G": "not a size",
		"0." + strings.Repeat("1", 21): "not a size",
		"9223372036854775808":          "too large", "8388608T": "too large",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestFormat(t *testing.T) {
	for bytes, want := range map[int64]string{
		0: "0 B", 1023: "1023 B", KiB: "1 KiB", 1536: "1.5 KiB", 100 * MiB: "100 MiB", 140 * GiB: "140 GiB", 1 << 50: "1024 TiB",
	} {
		assert.Equal(t, want, Format(bytes))
	}
}

func TestRounding(t *testing.T) {
	for _, c := range []struct{ n, parts, up, down int }{{0, 0, 0, 0}, {1, 1, 6, 0}, {6, 1, 6, 6}, {7, 2, 12, 6}} {
		assert.Equal(t, []int{c.parts, c.up, c.down}, []int{DivideUp(c.n, 6), RoundUp(c.n, 6), RoundDown(c.n, 6)}, c.n)
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"0", "4096", " 64 mb ", "1.5G", "0.001KiB", "9223372036854775807", "8388608T", "1,5G"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		bytes, err := Parse(text)
		if err != nil {
			return
		}
		var number float64
		text = strings.ToLower(strings.TrimSpace(text))
		_, _ = fmt.Sscanf(strings.TrimRight(text, "kmgtibyes \t\r\n\f"), "%g", &number)
		unit := strings.TrimLeft(text, "0123456789. \t\r\n\f") + "b"
		want := number * math.Pow(1024, float64(strings.IndexByte("bkmgt", unit[0])))
		require.InDelta(t, want, float64(bytes), 1+want*1e-15)
		// Format keeps one decimal.
		if again, err := Parse(Format(bytes)); bytes < 1<<62 {
			require.NoError(t, err)
			require.InDelta(t, bytes, again, float64(bytes)/20)
		}
	})
}

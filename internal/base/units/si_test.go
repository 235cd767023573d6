package units

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFormatSI(t *testing.T) {
	for value, want := range map[float64]string{0: "0 s", 2e-5: "20 µs", 0.9996: "1 s", 999.4: "999 s", 1234e6: "1.23 Gs"} {
		assert.Equal(t, want, FormatSI(value, "s"))
	}
	assert.Equal(t, "1.5 h", FormatSeconds(5400))
}

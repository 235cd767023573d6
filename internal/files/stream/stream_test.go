package stream

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLineEndsAcrossReads(t *testing.T) {
	const text = "a\r\nb\r\rc\n\nd\r"
	for _, from := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
		got, err := io.ReadAll(WithLF(from))
		require.NoError(t, err)
		assert.Equal(t, "a\nb\n\nc\n\nd\n", string(got))
	}
}

func TestWhatIsNotGzipPassesAsItIs(t *testing.T) {
	for _, text := range []string{"", "a", "ab", "abc", "\x1f\x8b text"} {
		assert.NoError(t, iotest.TestReader(Unpacked(strings.NewReader(text)), []byte(text)))
	}
}

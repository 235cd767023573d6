package clock

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The least of many steps does not depend on how busy the machine is.
func TestTheClockMovesInSmallSteps(t *testing.T) {
	least := time.Hour
	for range 100 {
		start, step := Now(), time.Duration(0)
		for step == 0 {
			step = Since(start)
		}
		require.Positive(t, step)
		least = min(least, step)
	}
	assert.Less(t, least, 100*time.Microsecond)
}

func TestTheClockKeepsUpWithASleep(t *testing.T) {
	start := Now()
	time.Sleep(50 * time.Millisecond)
	assert.Greater(t, Since(start), 25*time.Millisecond)
	assert.Zero(t, testing.AllocsPerRun(10, func() { start = Now() }))
}

// The two clocks do not agree on Windows, so they must never meet.
func TestNothingElseReadsTheCoarseClock(t *testing.T) {
	module, coarse := os.DirFS("../../.."), regexp.MustCompile(`\btime\.(Now|Since|Until)\(.*`)
	require.NoError(t, fs.WalkDir(module, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (name != "." && name[0] == '.' || name == "internal/base/clock" || name == "examples" || name == "bench") {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(module, name)
		for _, call := range coarse.FindAllString(string(source), -1) {
			assert.Contains(t, call, "ModTime()", "%s should use package clock, but for the age of a file", name)
		}
		return err
	}))
}

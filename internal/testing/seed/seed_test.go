package seed

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASeedFollowsTheRunTheDriverAndTheTest(t *testing.T) {
	seeds := map[uint64]bool{}
	for _, run := range []string{"", "27214d9"} {
		for _, driver := range []string{"lavapipe", "swiftshader"} {
			t.Setenv(variable, run)
			t.Setenv("SCORIA_TEST_DRIVER", driver)
			first := Of(t)
			assert.Equal(t, first, Of(t))
			seeds[first] = true
		}
	}
	t.Run("another", func(t *testing.T) { seeds[Of(t)] = true })
	assert.Len(t, seeds, 5)
}

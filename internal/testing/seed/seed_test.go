package seed

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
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

func TestASharedSeedFollowsOnlyTheRun(t *testing.T) {
	first := Shared(t)
	t.Setenv("SCORIA_TEST_DRIVER", "another")
	t.Run("part", func(t *testing.T) { assert.Equal(t, first, Shared(t)) })
	t.Setenv(variable, "another")
	assert.NotEqual(t, first, Shared(t))
}

func TestRapidRepeatsItsDraws(t *testing.T) {
	draws := func() (all []int) {
		Rapid(t)
		rapid.Check(t, func(t *rapid.T) { all = append(all, rapid.Int().Draw(t, "n")) })
		return all
	}
	first := draws()
	assert.Equal(t, first, draws())
	t.Setenv(variable, "another")
	assert.NotEqual(t, first, draws())
}

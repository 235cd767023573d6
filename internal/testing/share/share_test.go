package share

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryCaseRunsOnceOnAnySetOfDrivers(t *testing.T) {
	cases := []int{0, 1, 2, 3}
	for subset := 1; subset < 1<<len(Drivers); subset++ {
		var names []string
		for i, d := range Drivers {
			if subset>>i&1 == 1 {
				names = append(names, string(d))
			}
		}
		t.Setenv("SCORIA_TEST_DRIVERS", strings.Join(names, " "))
		var dealt []int
		for _, name := range names {
			t.Setenv("SCORIA_TEST_DRIVER", name)
			dealt = slices.Concat(dealt, Deal(cases...))
		}
		assert.ElementsMatch(t, cases, dealt, names)
		for _, other := range []string{"", "system"} {
			t.Setenv("SCORIA_TEST_DRIVER", other)
			assert.Equal(t, cases, Deal(cases...))
		}
	}
}

func TestCIRunsEveryDriverThatHasAShare(t *testing.T) {
	script, err := os.ReadFile("../../../tools/test.sh")
	require.NoError(t, err)
	list := regexp.MustCompile(`if in_ci\b.*; then DRIVERS="(.*)"`).FindSubmatch(script)
	require.NotNil(t, list)
	for _, d := range Drivers {
		assert.Contains(t, strings.Fields(string(list[1])), string(d))
	}
}

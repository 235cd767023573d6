package main

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The TestChild functions are the suite that the other tests run, in a copy of this program.
const childVariable = "SCORIA_TEST_KIT_CHILD"

func isChild() bool { return os.Getenv(childVariable) != "" }

func TestMain(m *testing.M) {
	code := m.Run()
	if os.Getenv(childVariable) == "leaks" {
		fmt.Println("FAIL: the shared device leaked")
		code = 1
	}
	os.Exit(code)
}

func TestChildFails(t *testing.T) {
	if isChild() {
		t.Run("inside", func(t *testing.T) { t.Error("the sum is wrong") })
	}
}

func TestChildPanics(*testing.T) {
	if isChild() {
		panic("out of range")
	}
}

func TestChildCrashes(*testing.T) {
	if isChild() {
		fmt.Println("segmentation fault")
		os.Exit(2)
	}
}

func TestChildSkips(t *testing.T) { t.Skip("no matrix units") }

func TestChildPasses(t *testing.T) { t.Log("--- FAIL: TestChildPasses is only text") }

func TestChildHangs(*testing.T) {
	if isChild() {
		time.Sleep(time.Hour)
	}
}

func childProgram(mode string) testProgram {
	return testProgram{path: os.Args[0], environment: []string{childVariable + "=" + mode}, patience: time.Hour}
}

func TestEachTestOfASuiteGetsItsOwnOutcome(t *testing.T) {
	var r record
	err := childProgram("plain").test(t.Context(), &r, []string{"TestChildFails", "TestChildPanics", "TestChildCrashes", "TestChildSkips", "TestChildPasses"})
	assert.EqualError(t, err, "3 of 5 tests failed")
	assert.Equal(t, map[string]status{
		"TestChildFails": failed, "TestChildPanics": failed, "TestChildCrashes": failed, "TestChildSkips": skipped, "TestChildPasses": passed,
	}, r.Tests)
	for name, want := range map[string]string{"TestChildFails": "the sum is wrong", "TestChildPanics": "out of range", "TestChildCrashes": "segmentation fault"} {
		assert.Contains(t, r.FailedTests[name], want)
	}
	assert.Contains(t, r.FailedTests["TestChildFails"], "TestChildFails/inside")
	assert.NotContains(t, r.FailedTests["TestChildFails"], "out of range")
}

func TestASuiteRunsOnlyWhatItLacks(t *testing.T) {
	r := record{Tests: map[string]status{"TestChildFails": passed}}
	require.NoError(t, childProgram("plain").test(t.Context(), &r, []string{"TestChildFails", "TestChildPasses"}))
	assert.Equal(t, map[string]status{"TestChildFails": passed, "TestChildPasses": passed}, r.Tests)
}

func TestASuiteCanFailOutsideItsTests(t *testing.T) {
	assert.ErrorContains(t, childProgram("leaks").test(t.Context(), new(record), []string{"TestChildPasses"}), "the shared device leaked")
	assert.ErrorContains(t, childProgram("plain").test(t.Context(), new(record), []string{"TestAbsent"}), "tests did not run")
}

func TestASilentTestIsKilled(t *testing.T) {
	var r record
	p := childProgram("plain")
	p.patience = time.Second
	err := p.test(t.Context(), &r, []string{"TestChildHangs"})
	require.Error(t, err)
	// A busy machine may not even start it in that time.
	assert.Contains(t, err.Error()+r.FailedTests["TestChildHangs"], "it printed nothing for 1s")
}

func TestATestThatTheDeadlineStopsHasNotFailed(t *testing.T) {
	var r record
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, childProgram("plain").test(ctx, &r, []string{"TestChildHangs"}), context.DeadlineExceeded)
	assert.Empty(t, r.Tests)
}

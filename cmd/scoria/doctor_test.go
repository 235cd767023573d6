package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/benchmark"
	"github.com/scoria-gpu/scoria/internal/share"
	"github.com/scoria-gpu/scoria/scoriatest"
	"github.com/scoria-gpu/scoria/vk"
)

// The second transpose is never chosen for the case, and the merge only when the case is split.
func TestDoctorTestsEveryKernelOfAFamily(t *testing.T) {
	var report examination
	executeJSON(t, &report, "doctor", "transpose", "top-k")
	require.NotNil(t, report.Readiness.Recommended)
	assert.Contains(t, report.Findings, finding{Verdict: passed, Subject: "kernels", Detail: "transpose/128x64x32, transpose/64x32x32"})
	assert.Contains(t, report.Findings, finding{Verdict: passed, Subject: "kernels", Detail: "topk_merge/128"})
}

func TestDoctorTestsTheKernelsOfSearches(t *testing.T) {
	share.To(t, share.LavapipeConda)
	var report examination
	executeJSON(t, &report, "doctor", "cluster")
	var proven []string
	for _, f := range report.Findings {
		if f.Subject == "kernels" {
			assert.Equal(t, passed, f.Verdict, f.Detail)
			proven = append(proven, f.Detail)
		}
	}
	assert.Len(t, proven, 4, "two families of k-means, and two of neighbours")
}

func TestSelfTestReportsFailures(t *testing.T) {
	cases, err := benchmark.Select("transpose")
	require.NoError(t, err)
	device := scoriatest.Open(t)
	reportWith := func(cases []benchmark.Case, failingCall int, failure error) string {
		var out strings.Builder
		calls := 0
		tester := selfTester{examination: &examination{out: &out}, device: device, proven: map[string]bool{}}
		tester.run = func(c benchmark.Case, ctx context.Context, device *scoria.Device) error {
			if calls++; calls >= failingCall {
				return failure
			}
			return c.SelfTest(ctx, device)
		}
		tester.all(t.Context(), cases)
		assert.ErrorContains(t, tester.outcome(), "1 of")
		return out.String()
	}
	assert.Regexp(t, `FAIL  self-test  with the kernel transpose/\w+: wrong\n +remedy +update the driver.*\nok +kernels +transpose/\w+\n$`,
		reportWith(cases, 2, errors.New("wrong")))
	assert.Contains(t, reportWith(append(cases, cases...), 1, fmt.Errorf("waiting: %w", vk.ErrDeviceLost)), "ends the test")
}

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
	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/internal/timing/benchmark"
	"github.com/scoria-gpu/scoria/pipeline"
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

func TestDoctorNamesADeviceThatComputesWrongly(t *testing.T) {
	cases, err := benchmark.Select("transpose", "kmeans", "knn")
	require.NoError(t, err)
	var out strings.Builder
	tester := selfTester{examination: &examination{out: &out}, device: scoriatest.Open(t, testrig.Wrong(0)), run: benchmark.Case.SelfTest, proven: map[string]bool{}}
	tester.all(t.Context(), cases)
	assert.Equal(t, 1+len(cases), strings.Count(out.String(), vk.ErrWrongResults.Error()), out.String())
	assert.NotContains(t, out.String(), "right answer")
}

func TestDoctorShowsTheCompilersStatistics(t *testing.T) {
	cases, err := benchmark.Select("transpose")
	require.NoError(t, err)
	var out strings.Builder
	device := scoriatest.Open(t, (&testrig.Compiler{Spills: 3}).Option)
	if device.Info().Type != vk.Software {
		t.Skip("a card's driver has other names for its figures")
	}
	tester := selfTester{examination: &examination{out: &out}, device: device, run: benchmark.Case.SelfTest, proven: map[string]bool{}}
	tester.all(t.Context(), cases)
	assert.Regexp(t, `ok +compiler +these spill, and no case chose them: transpose/\w+ \(3\)\nwarn +compiler +these spill.*: transpose/\w+ \(3\)\n`, out.String())

	out.Reset()
	tester.examineKernel(device.Runtime(), pipeline.Shader{Name: "mix.spv", SPIRV: testkernels.Mix})
	assert.Regexp(t, `^warn +kernel +mix.spv: 3 spills.*subgroups of 16\n.*remedy.*\nok +figure +Spills: 3\n$`, out.String())
	assert.Equal(t, given, tester.Kernels[len(tester.Kernels)-1].Origin)
	assert.NoError(t, tester.outcome())
}

func TestDoctorTakesAKernelOfTheUsersOwn(t *testing.T) {
	module := file(t, "mix.spv", string(testkernels.Mix))
	status, stdout, _ := execute(t.Context(), "doctor", "--kernel", module, "--constant", "98=-1,99=0.5")
	assert.Zero(t, status)
	assert.Regexp(t, `kernel +.*mix.spv`, stdout)
	assert.NotContains(t, stdout, "self-test")
	for want, args := range map[string][]string{
		"this is not SPIR-V":       {"--kernel", file(t, "mix.comp", "#version 450")},
		"asks for subgroups of 3":  {"--kernel", module, "--subgroup-size", "3"},
		"entry points: main":       {"--kernel", module, "--entry", "other"},
		"--constant 1=x is not ID": {"--kernel", module, "--constant", "1=x"},
		"gone.spv":                 {"--kernel", "gone.spv"},
		"need --kernel":            {"--subgroup-size", "32"},
	} {
		status, stdout, stderr := execute(t.Context(), append([]string{"doctor"}, args...)...)
		assert.NotZero(t, status, want)
		assert.Contains(t, stdout+stderr, want)
	}
}

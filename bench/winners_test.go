package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/kernel"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/vk"
)

const earlierWinners = `{"version":1,"architectures":{"rdna3":{"ops/matmul/f16/large":"old","ops/matmul/f32/large":"kept"},"xe2":{"ops/scan/":"other"}}}`

func tuning(class, usual, winner string) ops.Tuning {
	return ops.Tuning{Family: "matmul", Class: class, Default: ops.Timing{Kernel: usual, Seconds: 2}, Winner: ops.Timing{Kernel: winner, Seconds: 1}}
}

func tunedReport(t *testing.T) (r *report, winner string) {
	family, err := kernel.Named("matmul")
	require.NoError(t, err)
	usual, winner, later := family.Kernels[0].String(), family.Kernels[1].String(), family.Kernels[2].String()
	return &report{Version: reportVersion, Device: vk.Info{Name: "A card", Type: vk.Discrete, Architecture: "rdna3"}, Parts: []*record{
		{Name: doctorPart, Status: passed},
		{Name: "suite/ops", Status: passed},
		{Name: "tune/first", Status: passed, Tunings: []ops.Tuning{tuning("f16/large", usual, winner), tuning("f32/large", usual, usual)}},
		{Name: "tune/same-class", Status: passed, Tunings: []ops.Tuning{tuning("f16/large", usual, later)}},
		{Name: "tune/disagreed", Status: failed, Tunings: []ops.Tuning{tuning("f16/thin", usual, later)}},
		{Name: "benchmark/ops/BenchmarkMatMul", Status: pending},
	}}, winner
}

// commitWinners returns the file of winners afterwards.
func commitWinners(t *testing.T, r *report, earlier string) (string, error) {
	folder := t.TempDir()
	into := filepath.Join(folder, "winners.json")
	require.NoError(t, r.save(folder))
	require.NoError(t, writeFile(into, earlier))
	command := winnersCommand()
	command.SetArgs([]string{filepath.Join(folder, reportFile), "--into", into})
	command.SetOut(io.Discard)
	command.SetErr(io.Discard)
	refusal := command.Execute()
	text, err := os.ReadFile(into)
	require.NoError(t, err)
	return string(text), refusal
}

func TestWinnersJoinThoseOfTheirArchitecture(t *testing.T) {
	r, winner := tunedReport(t)
	merged, err := commitWinners(t, r, earlierWinners)
	require.NoError(t, err)
	assert.JSONEq(t, fmt.Sprintf(`{"version":1,"architectures":{
		"rdna3":{"ops/matmul/f16/large":%q,"ops/matmul/f32/large":"kept"},"xe2":{"ops/scan/":"other"}}}`, winner), merged)

	committed, err := os.ReadFile(filepath.Join("..", winnersCommand().Flag("into").DefValue))
	require.NoError(t, err)
	r.Device.Architecture = "new"
	merged, err = commitWinners(t, r, string(committed))
	require.NoError(t, err)
	assert.Contains(t, merged, `"new": {`)
}

func TestDoubtfulWinnersAreRefused(t *testing.T) {
	for want, spoil := range map[string]func(*report){
		"is a software device":                func(r *report) { r.Device.Type = vk.Software },
		`architecture of "A card" is unknown`: func(r *report) { r.Device.Architecture = "" },
		"the suite failed, in suite/ops":      func(r *report) { r.Parts[1].Status = failed },
		"the suite failed, in doctor":         func(r *report) { r.Parts[0].Status = failed },
		"failed, in suite/ops":                func(r *report) { r.Parts[1].Status = pending; r.Parts[1].noteTest("TestSum", failed, "") },
		"run the kit for suite/ops":           func(r *report) { r.Parts[1].Status = pending },
		"it has no suite":                     func(r *report) { r.Parts = r.Parts[2:] },
		"it has no winners":                   func(r *report) { r.Parts = r.Parts[:2] },
		`no matmul kernel named "gone"`:       func(r *report) { r.Parts[2].Tunings[0].Winner.Kernel = "gone" },
		`no family of kernels is named "old"`: func(r *report) { r.Parts[2].Tunings[0].Family = "old" },
	} {
		r, _ := tunedReport(t)
		spoil(r)
		after, err := commitWinners(t, r, earlierWinners)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, earlierWinners, after, want)
	}
	r, _ := tunedReport(t)
	_, err := commitWinners(t, r, `{"version":2,"architectures":{}}`)
	assert.ErrorContains(t, err, "no file of winners of version 1")
}

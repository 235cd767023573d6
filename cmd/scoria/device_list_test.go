package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/driver/simulate"
	"github.com/scoria-gpu/scoria/internal/driver/vulkan"
	"github.com/scoria-gpu/scoria/internal/engine"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

func TestAllDevicesAreTheRealGPUs(t *testing.T) {
	card, builtIn := vk.Info{Index: 0, Name: "card", Type: vk.Discrete}, vk.Info{Index: 1, Name: "built-in", Type: vk.Integrated}
	cpu, old := vk.Info{Index: 2, Name: "llvmpipe", Type: vk.Software}, vk.Info{Index: 3, Name: "old", Type: vk.Discrete, Unsuitable: "it has Vulkan 1.0"}
	selectors, err := realGPUs([]vk.Info{card, builtIn, cpu, old})
	require.NoError(t, err)
	assert.Equal(t, []string{"0", "1"}, selectors)
	_, err = realGPUs([]vk.Info{cpu, old})
	assert.ErrorContains(t, err, "no GPU to use, only llvmpipe (a software driver), old (it has Vulkan 1.0)")

	assert.NoError(t, checkDistinct([]vk.Info{card, builtIn, cpu, cpu}))
	assert.ErrorContains(t, checkDistinct([]vk.Info{card, builtIn, card}), "names card twice")
}

// loseSecondDevice makes the second device that is opened fail at its first submission.
func loseSecondDevice(t *testing.T) {
	var opened atomic.Int64
	deviceOptions = []scoria.Option{func(c *engine.Config) {
		if opened.Add(1) != 2 {
			return
		}
		layout := simulate.NVIDIA()
		layout.Type = vulkan.PhysicalDeviceTypeCPU // so that it may be named twice
		layer := simulate.New(layout, func(misuse string) { t.Error(misuse) })
		layer.Install(&c.Driver)
		layer.FailCalls(func(call string) vulkan.Result {
			if call == "vkQueueSubmit" {
				return vulkan.ErrorDeviceLost
			}
			return vulkan.Success
		})
	}}
	t.Cleanup(func() { deviceOptions = nil })
}

type streamReport struct{ runReport }

func (streamReport) heading() [][]string { return nil }

// executeShared runs the least command that shares its work.
func executeShared(t *testing.T, args string) (stdout, stderr string, err error) {
	var j job
	var out, errs strings.Builder
	command := &cobra.Command{SilenceUsage: true, SilenceErrors: true}
	j.attachShared(command, func(ctx context.Context, _ []string) error {
		return j.perform(workload{run: func(*scoria.Device) (report, error) {
			stream, err := j.group.NewStream(pipeline.RowsOf(make([]uint32, 256), 1), pipeline.StreamOptions{})
			require.NoError(t, err)
			pass := stream.NewPass(4, func(r *pipeline.Recorder, c pipeline.Chunk) { r.Copy(c.Output, c.Input) })
			err = errors.Join(pass.Run(ctx, io.Discard), stream.Close())
			return streamReport{j.runReport(clock.Now())}, err
		}})
	})
	command.SetArgs(strings.Fields(args))
	command.SetOut(&out)
	command.SetErr(&errs)
	err = command.ExecuteContext(t.Context())
	return out.String(), errs.String(), err
}

func skipOnAGPU(t *testing.T) {
	devices, err := vk.Devices()
	require.NoError(t, err)
	if devices[0].Type != vk.Software {
		t.Skip("only a software driver may be named twice")
	}
}

func TestACommandReportsEachOfSeveralDevices(t *testing.T) {
	skipOnAGPU(t)
	t.Chdir(t.TempDir())
	stdout, _, err := executeShared(t, "--devices 0,0 --json --trace trace.json")
	require.NoError(t, err)
	var r runReport
	require.NoError(t, json.Unmarshal([]byte(stdout), &r))
	require.Len(t, r.Devices, 2)
	a, b := r.Devices[0], r.Devices[1]
	assert.InDelta(t, 1, a.Share+b.Share, 1e-12)
	assert.Positive(t, a.Share*b.Share)
	assert.EqualValues(t, 1024*b.Share, b.Memory.DownloadedBytes)
	assert.EqualValues(t, 1024, r.Memory.DownloadedBytes)
	assert.Regexp(t, `(?s)"0: [^"]+, compute".*"1: [^"]+, compute"`, contents(t, "trace.json"))

	loseSecondDevice(t)
	stdout, stderr, err := executeShared(t, "--devices 0,0 --trace trace.json")
	require.NoError(t, err)
	assert.Regexp(t, `share +100% on .*\nshare +0% on .*, lost\n`, stdout)
	assert.Contains(t, stderr, "(simulated) was lost")
}

func TestAListOfDevicesIsChecked(t *testing.T) {
	skipOnAGPU(t)
	for args, want := range map[string]string{
		"--devices 0 --device 0": "not both", "--devices 0,": "between commas", "--devices=": "between commas",
		"--devices 0,nonesuch": `"nonesuch" is no index`, "--devices ALL": "found no GPU", "--devices 0 --no-software": "refused",
	} {
		_, _, err := executeShared(t, args)
		assert.ErrorContains(t, err, want, args)
	}
}

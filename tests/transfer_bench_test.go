package tests

import (
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/internal/driver"
	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/testing/testkernels"
	"github.com/scoria-gpu/scoria/internal/testing/testrig"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// benchBytes is a size at which a link reaches its rate, and a sixteenth of that for a software driver.
// It is less on a small card, since BenchmarkTwiceTheBudget holds nine times as much there.
func benchBytes(b *testing.B) int64 {
	device := openForBench(b)
	if device.Info().Type == vk.Software {
		return 64 * units.MiB
	}
	bytes := int64(units.GiB)
	for 12*bytes > device.Memory().Stats().Budget && bytes > units.MiB {
		bytes /= 2
	}
	return bytes
}

// openForBench leaves validation off.
func openForBench(b *testing.B, options ...scoria.Option) *scoria.Device {
	device, err := scoria.Open(options...)
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, device.Close()) })
	return device
}

func closeAfter[T io.Closer](b *testing.B, c T, err error) T {
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, c.Close()) })
	return c
}

// medianSeconds times the jobs in turn, so that a drifting clock or a busy machine hits all alike.
func medianSeconds(b *testing.B, jobs ...func() error) []float64 {
	samples := make([][]float64, len(jobs))
	round := func() {
		for i, job := range jobs {
			start := clock.Now()
			require.NoError(b, job())
			samples[i] = append(samples[i], clock.Since(start).Seconds())
		}
	}
	round() // compiles; an idle card then needs work to raise its clocks
	for start := clock.Now(); clock.Since(start) < time.Second/2; {
		round()
	}
	clear(samples)
	for b.Loop() {
		round()
	}
	medians := make([]float64, len(jobs))
	for i, times := range samples {
		medians[i] = slices.Sorted(slices.Values(times))[len(times)/2]
	}
	return medians
}

// rawCopy is a prerecorded copy from pinned memory to the device, with nothing above the driver.
func rawCopy(b *testing.B, size int64) func() error {
	device, _, err := driver.Open(hal.Config{})
	closeAfter(b, device, err)
	region := func(kind hal.Kind) hal.Region {
		block, err := device.Allocate(kind, size)
		require.NoError(b, err)
		b.Cleanup(block.Free)
		return hal.Region{Block: block, Size: size}
	}
	dst, src := region(hal.DeviceLocal), region(hal.HostCached)
	copy(src.Bytes(), units.Cast[byte](testrig.Words(size, 0)))
	commands, err := device.NewCommands(hal.Transfer)
	require.NoError(b, err)
	b.Cleanup(commands.Free)
	require.NoError(b, commands.Begin())
	commands.Copy(dst, src)
	require.NoError(b, commands.End())
	return func() error {
		done, err := device.Submit(commands, hal.Stamp{})
		if err != nil {
			return err
		}
		return device.Wait(b.Context(), done)
	}
}

func BenchmarkUpload(b *testing.B) {
	size, ctx := benchBytes(b), b.Context()
	device, values := openForBench(b), testrig.Words(size, 0)
	dst, err := device.Memory().NewBuffer(size, memory.BufferOptions{})
	closeAfter(b, dst, err)
	pinned, err := device.Memory().NewPinned(size)
	words, err := memory.Elements[uint32](ctx, closeAfter(b, pinned, err))
	require.NoError(b, err)
	copy(words, values)
	seconds := medianSeconds(b, rawCopy(b, size),
		func() error { return errors.Join(memory.Copy(ctx, dst, pinned), dst.Wait(ctx)) },
		func() error { return errors.Join(dst.Write(ctx, 0, units.Cast[byte](values)), dst.Wait(ctx)) })
	clear(words)
	require.NoError(b, dst.Read(ctx, 0, units.Cast[byte](words)))
	require.True(b, slices.Equal(values, words))
	for i, name := range []string{"raw", "pinned", "ordinary"} {
		b.ReportMetric(float64(size)/seconds[i]/1e9, name+"-GB/s")
	}
	b.ReportMetric(seconds[0]/seconds[1], "pinned/raw")
}

// BenchmarkTwiceTheBudget compares a paged program with the best that it could do: the larger
// of its resident time, and the time that the link takes for the bytes that exceed the budget.
func BenchmarkTwiceTheBudget(b *testing.B) {
	const layers = 128
	budget := 2 * benchBytes(b)
	layer, file := 2*budget/layers, randomFile(b, 2*budget)
	program := func(inFile bool, options ...scoria.Option) func() error {
		device := openForBench(b, options...)
		out, err := device.Memory().NewBuffer(layer/4, memory.BufferOptions{})
		closeAfter(b, out, err)
		p, err := device.Record(func(r *pipeline.Recorder) {
			for i := range int64(layers) {
				options, source := memory.BufferOptions{Usage: memory.Weights}, io.NewSectionReader(file, i*layer, layer)
				if inFile {
					options.Source = source
				}
				weights, err := device.Memory().NewBuffer(layer, options)
				if closeAfter(b, weights, err); !inFile {
					require.NoError(b, weights.WriteFrom(b.Context(), 0, source, layer))
				}
				for part := range int64(4) {
					testrig.Mix(r, testkernels.MixParams{Keep: 1, Scale: 1}, weights.Range().Section(part*layer/4, layer/4), out)
				}
			}
		})
		closeAfter(b, p, err)
		return func() error { return p.Run(b.Context()) }
	}
	allPinned := scoria.WithPinnedLimit(3*budget + 256*units.MiB)
	seconds := medianSeconds(b, rawCopy(b, budget/2), program(true), program(false, scoria.WithBudget(budget), allPinned), program(true, scoria.WithBudget(budget)))
	best := max(2*seconds[0], seconds[1])
	b.ReportMetric(1e3*seconds[1], "resident-ms")
	b.ReportMetric(2e3*seconds[0], "link-ms")
	b.ReportMetric(seconds[2]/best, "pinned/best")
	b.ReportMetric(seconds[3]/best, "file/best")
	b.ReportMetric(float64(budget)/seconds[3]/1e9, "file-GB/s")
}

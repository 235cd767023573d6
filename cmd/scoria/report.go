package main

import (
	"fmt"
	"io"
	"time"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/base/clock"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/vk"
)

// report is a run's result. It is printed as JSON, or through these methods.
type report interface {
	// heading is the same under every strategy, and figures are what --strategy all compares.
	heading() [][]string
	figures() []figure
	// writeDetails ends the output of a single run.
	writeDetails(io.Writer) error
}

type figure struct{ name, value string }

type memoryReport struct {
	PeakDeviceBytes   int64 `json:"peak_device_bytes"`
	UploadedBytes     int64 `json:"uploaded_bytes"`
	DownloadedBytes   int64 `json:"downloaded_bytes"`
	StagedBytes       int64 `json:"staged_bytes"`
	DriverAllocations int64 `json:"driver_allocations"`
}

// deviceName is how the JSON of every command names the device that it used.
type deviceName struct {
	Device     string        `json:"device"`
	DeviceType vk.DeviceType `json:"device_type"`
}

func nameOf(info vk.Info) deviceName { return deviceName{info.Name, info.Type} }

// runReport is the part that every report has.
type runReport struct {
	Seconds float64 `json:"seconds"`
	deviceName
	Strategy memory.Strategy `json:"strategy"`
	Memory   memoryReport    `json:"memory"`
}

func newRunReport(device *scoria.Device, start time.Time) runReport {
	s := device.Memory().Stats()
	return runReport{
		Seconds: clock.Since(start).Seconds(), deviceName: nameOf(device.Info()), Strategy: device.Memory().Strategy(),
		Memory: memoryReport{s.PeakDeviceBytes, s.UploadedBytes, s.DownloadedBytes, s.StagedBytes, s.DriverAllocations},
	}
}

func (r runReport) figures() []figure {
	m := r.Memory
	return []figure{
		{"strategy", r.Strategy.String()}, {"time", fmt.Sprintf("%.2f s", r.Seconds)}, {"peak", units.Format(m.PeakDeviceBytes)},
		{"uploaded", units.Format(m.UploadedBytes)}, {"downloaded", units.Format(m.DownloadedBytes)},
		{"staged", units.Format(m.StagedBytes)}, {"allocations", fmt.Sprint(m.DriverAllocations)},
	}
}

func (runReport) writeDetails(io.Writer) error { return nil }

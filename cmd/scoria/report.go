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
	// shares has a row for each of several devices.
	shares() [][]string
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

func (m memoryReport) plus(other memoryReport) memoryReport {
	return memoryReport{
		m.PeakDeviceBytes + other.PeakDeviceBytes, m.UploadedBytes + other.UploadedBytes, m.DownloadedBytes + other.DownloadedBytes,
		m.StagedBytes + other.StagedBytes, m.DriverAllocations + other.DriverAllocations,
	}
}

// deviceName is how the JSON of every command names the device that it used.
type deviceName struct {
	Device     string        `json:"device"`
	DeviceType vk.DeviceType `json:"device_type"`
}

func nameOf(info vk.Info) deviceName { return deviceName{info.Name, info.Type} }

// shareReport is one device's part in a run.
type shareReport struct {
	Name string        `json:"name"`
	Type vk.DeviceType `json:"type"`
	// Share is its fraction of the work.
	Share  float64      `json:"share"`
	Lost   bool         `json:"lost"`
	Memory memoryReport `json:"memory"`
}

// runReport is the part that every report has. Of several devices it names the first, and adds up the memory of all.
type runReport struct {
	Seconds float64 `json:"seconds"`
	deviceName
	Strategy memory.Strategy `json:"strategy"`
	Memory   memoryReport    `json:"memory"`
	Devices  []shareReport   `json:"devices"`
}

func memoryOf(device *scoria.Device) memoryReport {
	s := device.Memory().Stats()
	return memoryReport{s.PeakDeviceBytes, s.UploadedBytes, s.DownloadedBytes, s.StagedBytes, s.DriverAllocations}
}

// runReport describes a run on j.group.
func (j *job) runReport(start time.Time) runReport {
	devices, shares := j.group.Devices(), j.group.Shares()
	if len(devices) == 1 {
		shares[0].Fraction = 1 // also of work that did not go through the group
	}
	r := runReport{Seconds: clock.Since(start).Seconds(), deviceName: nameOf(devices[0].Info()), Strategy: devices[0].Memory().Strategy()}
	for i, device := range devices {
		r.Devices = append(r.Devices, shareReport{device.Info().Name, device.Info().Type, shares[i].Fraction, shares[i].Lost, memoryOf(device)})
		r.Memory = r.Memory.plus(r.Devices[i].Memory)
	}
	return r
}

func (r runReport) shares() (rows [][]string) {
	if len(r.Devices) < 2 {
		return nil
	}
	for _, d := range r.Devices {
		text := fmt.Sprintf("%.0f%% on %s, peak %s", 100*d.Share, d.Name, units.Format(d.Memory.PeakDeviceBytes))
		if d.Lost {
			text += ", lost"
		}
		rows = append(rows, []string{"share", text})
	}
	return rows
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

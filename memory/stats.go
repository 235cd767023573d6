package memory

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/scoria-gpu/scoria/internal/base/mirror"
	"github.com/scoria-gpu/scoria/internal/base/units"
)

// Stats is a snapshot of a device's memory. Counters run from Open.
type Stats struct {
	// Budget is the lower of the user's budget and the driver's; under Pool, the pool's size.
	Budget int64 `json:"budget_bytes"`
	// LiveBytes are in resident buffers. ReservedBytes, which the budget bounds,
	// are held from the driver for them, and PeakDeviceBytes is the most that ever were.
	LiveBytes       int64 `json:"live_bytes"`
	ReservedBytes   int64 `json:"reserved_bytes"`
	PeakDeviceBytes int64 `json:"peak_device_bytes"`
	// PinnedBytes are held for staging, spilled data, and Binding and Transfer buffers.
	PinnedBytes int64 `json:"pinned_bytes"`
	// Fragmentation is the part of the free reserved bytes that lies outside the largest free range.
	Fragmentation float64 `json:"fragmentation"`

	// ByHeap follows the device's heaps. There, reserved bytes are held from the driver.
	ByHeap []Amounts `json:"by_heap"`
	// ByUsage counts staging and pinned backings as Transfer. There, reserved bytes
	// are the live ones and those that were freed but are still in the device's use.
	ByUsage map[Usage]Amounts `json:"by_usage"`
	// Buffers counts the open buffers, and SizeByUsage adds up their sizes, resident or not.
	Buffers     int             `json:"buffers"`
	SizeByUsage map[Usage]int64 `json:"size_by_usage"`

	// UploadedBytes and DownloadedBytes went to and from the device.
	// StagedBytes is the part of them that was copied there from, or from there to, host memory of ours.
	UploadedBytes     int64 `json:"uploaded_bytes"`
	DownloadedBytes   int64 `json:"downloaded_bytes"`
	StagedBytes       int64 `json:"staged_bytes"`
	DriverAllocations int64 `json:"driver_allocations"`
	// Hits and Misses count the buffers that a submission found resident, and those that it did not.
	Hits   int64 `json:"hits"`
	Misses int64 `json:"misses"`
	// Spills counts the times that a buffer with contents left the device.
	Spills      int64 `json:"spills"`
	Compactions int64 `json:"compactions"`
}

// Amounts are bytes of memory: in use, held, and the most that ever was held.
type Amounts struct {
	Live     int64 `json:"live_bytes"`
	Reserved int64 `json:"reserved_bytes"`
	Peak     int64 `json:"peak_bytes"`
}

// Stats returns the current figures. It still works after the device is closed.
func (m *Manager) Stats() Stats { return mirror.To[Stats](m.engine().Stats()) }

// Holder is the buffers of one usage and label.
type Holder struct {
	Usage   Usage  `json:"usage"`
	Label   string `json:"label"`
	Buffers int    `json:"buffers"`
	// Size adds up their sizes, and Resident the room that they take now.
	Size     int64 `json:"size_bytes"`
	Resident int64 `json:"resident_bytes"`
}

func describeHolders(all []Holder) string {
	const most = 4
	var parts []string
	for _, h := range all[:min(len(all), most)] {
		text := units.Format(h.Size) + " of " + h.Usage.String()
		if h.Label != "" {
			text += fmt.Sprintf(" %q", h.Label)
		}
		if h.Buffers > 1 {
			text += fmt.Sprintf(" in %d buffers", h.Buffers)
		}
		parts = append(parts, text)
	}
	if len(all) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(all)-most))
	}
	return strings.Join(parts, ", ")
}

const dumpVersion = 1

// Dump writes a JSON object with the fields version, strategy, stats and holders: all open buffers, by usage and label.
func (m *Manager) Dump(out io.Writer) error {
	strategy, stats, holders, err := m.engine().Snapshot()
	if err != nil {
		return err
	}
	if out == nil {
		return errors.New("memory: the dump has no writer")
	}
	dump := map[string]any{
		"version": dumpVersion, "strategy": Strategy(strategy), "stats": mirror.To[Stats](stats),
		"holders": append([]Holder{}, mirror.To[[]Holder](holders)...),
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(dump)
}

package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/vk"
)

type deviceReport struct {
	vk.Info
	FastPaths []string `json:"fast_paths"`
}

func devicesCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "devices",
		Short: "List the Vulkan devices, best first",
		Args:  takesNothing,
		RunE: func(command *cobra.Command, _ []string) error {
			devices, err := vk.Devices()
			if err != nil {
				return err
			}
			var reports []deviceReport
			for _, d := range devices {
				reports = append(reports, deviceReport{d, fastPaths(d.Features)})
			}
			if asJSON {
				return writeJSON(command.OutOrStdout(), reports)
			}
			return writeDevices(command.OutOrStdout(), reports)
		},
	}
	addJSONFlag(command, &asJSON)
	return command
}

// fastPaths lists what the library does on this device that it cannot on every one.
func fastPaths(f vk.Features) []string {
	paths := []string{}
	if len(f.MatrixShapes) > 0 {
		s := f.MatrixShapes[0]
		paths = append(paths, fmt.Sprintf("cooperative matrices %dx%dx%d", s.M, s.N, s.K))
	}
	if f.TransferQueue {
		paths = append(paths, "transfer queue")
	}
	if f.MemoryBudget {
		paths = append(paths, "live memory budget")
	}
	return paths
}

func writeDevices(out io.Writer, reports []deviceReport) error {
	var rows [][]string
	add := func(name, format string, args ...any) {
		rows = append(rows, []string{"   " + name, fmt.Sprintf(format, args...)})
	}
	for i, d := range reports {
		if i > 0 {
			rows = append(rows, nil)
		}
		rows = append(rows, []string{fmt.Sprintf("%d: %s", d.Index, d.Name)})
		add("type", "%s", d.Type)
		if d.Unsuitable != "" {
			add("unsuitable", "%s", d.Unsuitable)
			continue
		}
		add("driver", "%s, Vulkan %s", d.Driver, d.APIVersion)
		add("uuid", "%s", d.UUID)
		for j, h := range d.Heaps {
			add(fmt.Sprint("heap ", j), "%s", describeHeap(h))
		}
		l := d.Limits
		add("buffers", "%s in an allocation, %s in a binding", units.Format(l.AllocationBytes), units.Format(l.StorageBindingBytes))
		add("workgroups", "%d invocations, %s shared, %s", l.Invocations, units.Format(int64(l.SharedBytes)), describeSubgroups(l))
		if chip := describeChip(d.Info); chip != "" {
			add("chip", "%s", chip)
		}
		add("fast paths", "%s", cmp.Or(strings.Join(d.FastPaths, ", "), "none"))
	}
	return writeTable(out, rows)
}

func describeHeap(h vk.Heap) string {
	text := units.Format(h.Bytes)
	if h.DeviceLocal {
		text += ", device-local"
	}
	if h.HostVisible {
		text += ", host-visible"
	}
	return text
}

func describeSubgroups(l vk.Limits) string {
	if l.MinSubgroupSize == l.MaxSubgroupSize {
		return fmt.Sprint("subgroups of ", l.SubgroupSize)
	}
	return fmt.Sprintf("subgroups of %d (%d to %d on request)", l.SubgroupSize, l.MinSubgroupSize, l.MaxSubgroupSize)
}

// describeChip is empty unless the chip is known in full.
func describeChip(d vk.Info) string {
	l := d.Limits
	if l.CoreInvocations == 0 {
		return ""
	}
	return fmt.Sprintf("%s with %d registers an invocation, and in a core %d registers, %s shared and %d invocations",
		d.Architecture, l.Registers, l.CoreRegisters, units.Format(int64(l.CoreSharedBytes)), l.CoreInvocations)
}

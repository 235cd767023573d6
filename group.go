package scoria

import (
	"errors"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/internal/base/crew"
	"github.com/scoria-gpu/scoria/internal/exec/run"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

type seat = crew.Seat //nolint:unused // package crew reaches it through a promoted method

// Group is open devices that share work: each takes the next part as it is free. They may be of any makes and
// speeds, and each keeps to its own budget. A group owns nothing, so close the devices themselves.
// Its methods may be called from any goroutine.
type Group struct {
	seat    //nolint:unused // see the type
	devices []*Device
}

// NewGroup returns a group of one or more devices.
func NewGroup(devices ...*Device) (*Group, error) {
	if len(devices) == 0 {
		return nil, errors.New("scoria: a group needs a device")
	}
	members := make([]crew.Member, len(devices))
	for i, d := range devices {
		if err := d.Err(); err != nil {
			return nil, fmt.Errorf("scoria: device %d of the group: %w", i, err)
		}
		if first := slices.Index(devices, d); first < i {
			return nil, fmt.Errorf("scoria: devices %d and %d of the group are the same one", first, i)
		}
		name := d.Info().Name
		if slices.ContainsFunc(devices, func(other *Device) bool { return other != d && other.Info().Name == name }) {
			name = fmt.Sprintf("%s (device %d of the group)", name, i)
		}
		members[i] = crew.Member{Name: name, Device: d.runtime, Logger: (*run.Engine)(d.runtime).Config().Logger}
	}
	g := &Group{devices: slices.Clone(devices)}
	crew.Give(g, crew.New(vk.ErrDeviceLost, members...))
	return g, nil
}

// Devices returns the devices in the order in which they were given, the lost ones too.
func (g *Group) Devices() []*Device {
	if g == nil {
		return nil
	}
	return slices.Clone(g.devices)
}

// Err is nil while the group can work. It wraps [vk.ErrDeviceLost] once all its devices
// are lost, and memory.ErrClosed once one that worked is closed.
func (g *Group) Err() error {
	if len(g.Devices()) == 0 {
		return errors.New("scoria: the group did not come from NewGroup")
	}
	return crew.Of(g).Err()
}

// Share is one device's part in a group's work.
type Share struct {
	// Fraction is its part of all the work that the group has finished, such as rows of streams. It is zero before any.
	Fraction float64 `json:"fraction"`
	Lost     bool    `json:"lost"`
}

// Shares returns the share of each of [Group.Devices].
func (g *Group) Shares() (shares []Share) {
	if len(g.Devices()) == 0 {
		return nil
	}
	standings := crew.Of(g).Standings()
	var total int64
	for _, s := range standings {
		total += s.Work
	}
	for _, s := range standings {
		shares = append(shares, Share{float64(s.Work) / float64(max(total, 1)), s.Lost != nil})
	}
	return shares
}

// NewStream is [pipeline.Runtime.NewStream] over all the devices. Each takes the next chunk as it is
// free, first those that it kept from the last pass, and the output still comes in order.
//
// A pass's body is called for each device, perhaps at once: [pipeline.Chunk.Device] says for which.
// An argument that binds a buffer goes only to that buffer's device.
//
// If a device is lost, the others do its chunks, and later passes leave it out. But a pass that has written
// to a buffer of that device, such as a sum, fails with an error that names it.
func (g *Group) NewStream(rows pipeline.Rows, options pipeline.StreamOptions) (*pipeline.Stream, error) {
	if err := g.Err(); err != nil {
		return nil, err
	}
	for _, member := range crew.Of(g).Working() {
		stream, err := g.devices[member].runtime.NewStream(rows, options)
		if err == nil {
			crew.Give(stream, crew.Of(g))
		}
		if !errors.Is(err, vk.ErrDeviceLost) {
			return stream, err
		}
	}
	return nil, g.Err()
}

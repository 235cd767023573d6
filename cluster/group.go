package cluster

import "github.com/scoria-gpu/scoria"

// groupOf returns the devices that are to work: a group if there is one, and otherwise the device.
func groupOf(device *scoria.Device, group *scoria.Group) (*scoria.Group, error) {
	if group != nil {
		return group, group.Err()
	}
	if err := device.Err(); err != nil {
		return nil, err
	}
	return scoria.NewGroup(device)
}

package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/vk"
)

// deviceList is the flag that chooses several devices.
type deviceList struct {
	selectors []string
	all       bool
}

func (f *deviceList) Set(text string) error {
	if f.all, f.selectors = strings.EqualFold(strings.TrimSpace(text), "all"), nil; f.all {
		return nil
	}
	f.selectors = strings.Split(text, ",")
	if slices.ContainsFunc(f.selectors, func(s string) bool { return strings.TrimSpace(s) == "" }) {
		return errors.New("it must be all, or devices between commas, such as 0,1")
	}
	return nil
}

func (f *deviceList) String() string { return strings.Join(f.selectors, ",") }

func (*deviceList) Type() string { return "LIST" }

// realGPUs returns a selector for each device that is hardware and can be opened.
func realGPUs(devices []vk.Info) (selectors []string, err error) {
	var others []string
	for _, d := range devices {
		switch {
		case d.Unsuitable != "":
			others = append(others, fmt.Sprintf("%s (%s)", d.Name, d.Unsuitable))
		case d.Type == vk.Software:
			others = append(others, d.Name+" (a software driver)")
		default:
			selectors = append(selectors, strconv.Itoa(d.Index))
		}
	}
	if len(selectors) == 0 {
		return nil, fmt.Errorf("--devices all found no GPU to use, only %s; to use a software driver, name it", strings.Join(others, ", "))
	}
	return selectors, nil
}

// chosen returns a selector for each device that the flags name.
func (f *deviceFlags) chosen() ([]string, error) {
	switch {
	case f.several.all:
		devices, err := vk.Devices()
		if err != nil {
			return nil, err
		}
		return realGPUs(devices)
	case f.several.selectors != nil:
		return f.several.selectors, nil
	}
	return []string{f.selector}, nil
}

// openAll returns what it opened also with an error.
func (f *deviceFlags) openAll(note func(format string, args ...any), options ...scoria.Option) (devices []*scoria.Device, err error) {
	selectors, err := f.chosen()
	if err != nil {
		return nil, err
	}
	var opened []vk.Info
	for _, selector := range selectors {
		device, err := deviceChoice{selector, f.noSoftware}.open(note, options...)
		if err != nil {
			return devices, err
		}
		devices, opened = append(devices, device), append(opened, device.Info())
		if err := checkDistinct(opened); err != nil {
			return devices, err
		}
	}
	return devices, nil
}

// checkDistinct refuses a GPU twice, whose memory would be counted twice. A software driver may stand in for several.
func checkDistinct(devices []vk.Info) error {
	for i, d := range devices {
		if d.Type != vk.Software && slices.ContainsFunc(devices[:i], func(other vk.Info) bool { return other.Index == d.Index }) {
			return fmt.Errorf("--devices names %s twice; give the indices that scoria devices prints", d.Name)
		}
	}
	return nil
}

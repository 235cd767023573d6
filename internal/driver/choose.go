package driver

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
)

// Devices lists the devices, best first.
func Devices() ([]Info, error) {
	lifecycle.Lock()
	defer lifecycle.Unlock()
	in, err := newInstance(hal.Config{})
	if err != nil {
		return nil, err
	}
	defer in.destroy()
	adapters, err := in.adapters()
	var all []Info
	for _, a := range adapters {
		all = append(all, a.Info)
	}
	return all, err
}

func (a *adapter) class() int {
	order := []DeviceType{Discrete, Integrated, Virtual, Other, Software}
	if a.Unsuitable != "" {
		return len(order)
	}
	return slices.Index(order, a.Type)
}

func (a *adapter) largestLocalHeap() (bytes int64) {
	for _, h := range a.Heaps {
		if h.DeviceLocal {
			bytes = max(bytes, h.Bytes)
		}
	}
	return bytes
}

// isSameGPU needs the drivers to differ, because one driver may give two equal cards one UUID.
func (a *adapter) isSameGPU(b *adapter) bool {
	return a.driver != b.driver && slices.ContainsFunc(a.ids, func(id string) bool { return slices.Contains(b.ids, id) })
}

func rank(all []*adapter) []*adapter {
	slices.SortStableFunc(all, func(a, b *adapter) int {
		return cmp.Or(a.class()-b.class(), driverPenalty[a.driver]-driverPenalty[b.driver])
	})
	var distinct []*adapter
	for _, a := range all {
		if !slices.ContainsFunc(distinct, a.isSameGPU) {
			distinct = append(distinct, a)
		}
	}
	slices.SortStableFunc(distinct, func(a, b *adapter) int {
		return cmp.Or(a.class()-b.class(), cmp.Compare(b.largestLocalHeap(), a.largestLocalHeap()))
	})
	for i, a := range distinct {
		a.Index = i
	}
	return distinct
}

// matches reads a number below 100 as an index, so that "4090" is still a name.
func (a *adapter) matches(selector string) bool {
	if index, err := strconv.Atoi(selector); err == nil && index < 100 {
		return index == a.Index
	}
	selector = strings.ToLower(selector)
	bare := strings.NewReplacer("gpu-", "", "-", "").Replace // nvidia-smi prints GPU-xxxxxxxx-…
	return strings.Contains(strings.ToLower(a.Name), selector) || a.UUID != "" && bare(selector) == bare(a.UUID)
}

// refusal says why a device is not to be opened, or is nil.
func (a *adapter) refusal(config hal.Config) error {
	has := hal.Enabled(a.Features)
	switch lacking := slices.DeleteFunc(slices.Clone(config.Features), func(name string) bool { return slices.Contains(has, name) }); {
	case a.Unsuitable != "":
		return fmt.Errorf("%s: %w", a.Name, cmp.Or(a.failure, errors.New(a.Unsuitable)))
	case a.Type == Software && config.RefuseSoftware:
		return fmt.Errorf("%s is a software driver, and those were refused", a.Name)
	case len(lacking) > 0:
		return fmt.Errorf("%s lacks what was required: %s", a.Name, strings.Join(lacking, ", "))
	}
	return nil
}

func choose(ranked []*adapter, config hal.Config) (*adapter, error) {
	selector, origin := strings.TrimSpace(config.Device), ""
	if selector == "" {
		selector, origin = strings.TrimSpace(os.Getenv("SCORIA_DEVICE")), "SCORIA_DEVICE="
	}
	var names []string
	var refusals error
	refuse := func(why error) {
		if refusals != nil {
			why = fmt.Errorf("%w; %w", refusals, why)
		}
		refusals = why
	}
	for _, a := range ranked {
		names = append(names, fmt.Sprintf("%d: %s", a.Index, a.Name))
		if !a.matches(selector) {
			continue
		}
		why := a.refusal(config)
		if why == nil {
			return a, nil
		}
		refuse(why)
	}
	if refusals != nil {
		return nil, noDevice(refusals)
	}
	return nil, fmt.Errorf("%w: %s%q is no index, name or UUID among %s", ErrNoDevice, origin, selector, strings.Join(names, ", "))
}

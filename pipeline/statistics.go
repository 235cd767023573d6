package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"maps"

	"github.com/scoria-gpu/scoria/vk"
)

var errNoStatistics = fmt.Errorf("pipeline: the driver gives no statistics of kernels: %w", errors.ErrUnsupported)

// Statistics returns what the driver's compiler made of the kernel. It may be called while recording.
// The error wraps [errors.ErrUnsupported] on a device without the feature of that name.
func (k *Kernel) Statistics() (vk.Statistics, error) {
	if err := k.checkLoaded(); err != nil {
		return vk.Statistics{}, err
	}
	if !k.runtime.info.Features.Statistics {
		return vk.Statistics{}, errNoStatistics
	}
	if k.statistics.Load() == nil {
		if err := k.learnStatistics(); err != nil {
			return vk.Statistics{}, err
		}
	}
	s := *k.statistics.Load()
	s.Figures = maps.Clone(s.Figures)
	return s, nil
}

func (k *Kernel) learnStatistics() error {
	if err := k.compile(); err != nil {
		return err
	}
	rt := k.runtime
	rt.compiling.RLock()
	defer rt.compiling.RUnlock()
	if err := rt.Err(); err != nil {
		return err
	}
	s, err := k.compiled.Statistics()
	if err != nil {
		return k.wrap(err)
	}
	s.SharedBytes = cmp.Or(s.SharedBytes, int(k.module.SharedBytes))
	k.statistics.Store((*vk.Statistics)(&s))
	return nil
}

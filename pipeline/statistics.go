package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"maps"

	"github.com/scoria-gpu/scoria/vk"
)

var errNoStatistics = fmt.Errorf("pipeline: the driver gives no statistics of kernels: %w", errors.ErrUnsupported)

// Statistics returns what the driver's compiler made of the kernel. It compiles the kernel, unless
// the disk cache remembers the answer, and may be called while recording.
// The error wraps [errors.ErrUnsupported] on a device without the feature of that name.
func (k *Kernel) Statistics() (vk.Statistics, error) {
	if err := k.checkLoaded(); err != nil {
		return vk.Statistics{}, err
	}
	if err := k.runtime.Err(); err != nil {
		return vk.Statistics{}, err
	}
	if !k.runtime.info.Features.Statistics {
		return vk.Statistics{}, errNoStatistics
	}
	if k.statistics.Load() == nil {
		s, found := k.runtime.cache.statistics.recall(k.key)
		if !found {
			var err error
			if s, err = k.askDriver(); err != nil {
				return vk.Statistics{}, err
			}
		}
		k.statistics.Store(&s)
	}
	s := *k.statistics.Load()
	s.Figures = maps.Clone(s.Figures)
	return s, nil
}

// askDriver takes no lock that a recording may hold: a body given to Split runs again while a run is submitted.
func (k *Kernel) askDriver() (vk.Statistics, error) {
	if err := k.compile(); err != nil {
		return vk.Statistics{}, err
	}
	rt := k.runtime
	rt.compiling.RLock()
	defer rt.compiling.RUnlock()
	if err := rt.Err(); err != nil {
		return vk.Statistics{}, err
	}
	s, err := k.compiled.Statistics()
	if err != nil {
		return vk.Statistics{}, k.wrap(err)
	}
	s.SharedBytes = cmp.Or(s.SharedBytes, int(k.module.SharedBytes))
	rt.cache.statistics.remember(k.key, vk.Statistics(s))
	rt.cache.noteCompilation()
	return vk.Statistics(s), nil
}

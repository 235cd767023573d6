package compile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/scoria-gpu/scoria/vk"
)

var errNoStatistics = fmt.Errorf("pipeline: the driver gives no statistics of kernels: %w", errors.ErrUnsupported)

// Statistics compiles the kernel, unless the disk cache remembers the answer.
func (k *Kernel) Statistics() (vk.Statistics, error) {
	if err := k.CheckLoaded(); err != nil {
		return vk.Statistics{}, err
	}
	if err := k.compiler.works(); err != nil {
		return vk.Statistics{}, err
	}
	if !k.compiler.info.Features.Statistics {
		return vk.Statistics{}, errNoStatistics
	}
	if k.statistics.Load() == nil {
		s, found := k.compiler.cache.statistics.recall(k.key)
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

func (k *Kernel) askDriver() (s vk.Statistics, err error) {
	if err := k.compile(context.Background()); err != nil {
		return s, err
	}
	c := k.compiler
	err = c.useDriver(func() error {
		told, err := k.compiled.Statistics()
		if err != nil {
			return k.Wrap(err)
		}
		s = vk.Statistics(told)
		s.SharedBytes = cmp.Or(s.SharedBytes, int(k.module.SharedBytes))
		c.cache.statistics.remember(k.key, s)
		c.cache.noteCompilation()
		return nil
	})
	return s, err
}

package models

import (
	"context"
	"errors"

	"github.com/scoria-gpu/scoria/vk"
)

// suspect is for a result that only odd weights give. It returns nil unless the device is shown to be at fault.
func (l *loader) suspect(ctx context.Context) error {
	if err := l.runtime.SelfTest(ctx); errors.Is(err, vk.ErrWrongResults) {
		return err
	}
	return nil
}

package models

import (
	"errors"
	"fmt"

	"github.com/scoria-gpu/scoria/internal/base/guard"
	"github.com/scoria-gpu/scoria/memory"
)

var (
	errNotOpened = errors.New("models: a model must come from OpenEncoder, OpenReranker or OpenDecoder")
	errClosed    = fmt.Errorf("models: the model is %w", memory.ErrClosed)
)

// notOpened is the guard of a model that was never opened.
func notOpened() *guard.Guard {
	g := guard.New(errNotOpened, nil)
	_ = g.Close()
	return g
}

package scoriabeam

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/models"
)

// Worker says how each worker process sets up its device. The zero value gives the defaults.
// A process has one device, so give all transforms the same value: another one makes it start afresh.
type Worker struct {
	// Device is an index, a UUID or part of a name. The default is the worker's SCORIA_DEVICE, then its best device.
	Device string
	// RefuseSoftware fails the job on a worker that has only a driver which runs on the CPU.
	RefuseSoftware bool
	// Budget bounds the bytes of device memory. The default is all that the driver allows.
	Budget int64
	// ShardBytes bounds the shards that stay on the worker between bundles.
	// Zero means as much as the budget, and a negative number means none.
	ShardBytes int64
}

func (w Worker) check() error {
	if w.Budget < 0 {
		return fmt.Errorf("the budget is %d bytes, and must be zero or more", w.Budget)
	}
	return nil
}

// openDevice is replaced by tests, for one with validation.
var openDevice = scoria.Open

// turns lets one bundle read while another computes. More would only take memory and disk.
var turns = make(chan struct{}, 2)

// process outlives bundles and pipelines, because a runner makes many copies of a DoFn, and need not tear them down.
var process struct {
	mu    sync.Mutex
	held  *holdings
	users sync.WaitGroup
}

// holdings are a device and all that is kept on it.
type holdings struct {
	worker Worker
	device *scoria.Device
	shards *shardCache

	mu       sync.Mutex
	encoders map[string]*models.Encoder
}

// do runs work with the process's device. Work must not emit to a user's DoFn, which may itself wait for a turn.
func (w Worker) do(ctx context.Context, work func(*holdings) error) error {
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	held, err := w.enter(ctx)
	if err != nil {
		return named(err)
	}
	defer process.users.Done()
	return named(work(held))
}

// enter replaces a device that is lost, so that a retried bundle can succeed.
func (w Worker) enter(ctx context.Context) (_ *holdings, err error) {
	process.mu.Lock()
	defer process.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if h := process.held; h == nil || h.worker != w || h.device.Err() != nil {
		if err := releaseLocked(); err != nil {
			log.Warnf(ctx, "scoriabeam: closing the last device: %v", err)
		}
		if process.held, err = w.open(); err != nil {
			return nil, err
		}
		log.Infof(ctx, "scoriabeam: computing on %s", process.held.device.Info().Name)
	}
	process.users.Add(1)
	return process.held, nil
}

func (w Worker) open() (*holdings, error) {
	options := []scoria.Option{scoria.WithDevice(w.Device), scoria.WithBudget(w.Budget)}
	if w.RefuseSoftware {
		options = append(options, scoria.WithoutSoftware())
	}
	device, err := openDevice(options...)
	if err != nil {
		return nil, err
	}
	shards := &shardCache{limit: cmp.Or(w.ShardBytes, device.Memory().Stats().Budget)}
	return &holdings{worker: w, device: device, shards: shards, encoders: map[string]*models.Encoder{}}, nil
}

// Release closes the device, models and shards that transforms have left open in this process, once the work in
// progress is done. It is for a program that goes on after running pipelines in its own process. A later bundle opens them again.
func Release() error {
	process.mu.Lock()
	defer process.mu.Unlock()
	return named(releaseLocked())
}

func releaseLocked() error {
	process.users.Wait()
	h := process.held
	if h == nil {
		return nil
	}
	process.held = nil
	err := h.shards.close()
	for _, encoder := range h.encoders {
		err = errors.Join(err, encoder.Close())
	}
	return errors.Join(err, h.device.Close())
}

func (h *holdings) encoder(ctx context.Context, model string) (*models.Encoder, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.encoders[model] == nil {
		encoder, err := models.OpenEncoder(ctx, h.device, model, models.EncoderOptions{})
		if err != nil {
			return nil, err
		}
		h.encoders[model] = encoder
	}
	return h.encoders[model], nil
}

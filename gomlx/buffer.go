package gomlx

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/scoria-gpu/scoria/memory"
)

// storage is memory with a count of its users: a buffer, and the calls that are using that.
type storage struct {
	*memory.Buffer
	backend *backend
	users   atomic.Int32
}

// storedBytes is rounded up to the words in which kernels read.
func storedBytes(s shapes.Shape) int64 { return max((s.ByteSize()+3)&^3, 4) }

func (b *backend) newStorage(shape shapes.Shape) (*storage, error) {
	bytes, err := b.device.Memory().NewBuffer(storedBytes(shape), memory.BufferOptions{Label: shape.String(), Uninitialized: true})
	if err != nil {
		return nil, err
	}
	s := &storage{Buffer: bytes, backend: b}
	s.users.Store(1)
	b.keep(bytes)
	return s, nil
}

func (s *storage) release() error {
	if s == nil || s.users.Add(-1) > 0 {
		return nil
	}
	return s.backend.free(s.Buffer)
}

func (s *storage) copied(shape shapes.Shape) (*storage, error) {
	other, err := s.backend.newStorage(shape)
	if err != nil {
		return nil, err
	} else if err := memory.Copy(background, other, s); err != nil {
		return nil, errors.Join(err, other.release())
	}
	return other, nil
}

// buffer never changes. Donating it ends it, and its storage may go on in a result.
type buffer struct {
	backend *backend
	shape   shapes.Shape

	mu      sync.Mutex
	storage *storage // nil once it is finalized
	cleanup runtime.Cleanup
}

var errBufferEnded = errors.New("gomlx: the buffer was finalized or donated")

// newBuffer takes over the caller's use of the storage.
func newBuffer(s *storage, shape shapes.Shape) *buffer {
	b := &buffer{backend: s.backend, shape: shape.Clone(), storage: s}
	b.cleanup = runtime.AddCleanup(b, func(s *storage) { _ = s.release() }, s)
	return b
}

func (b *backend) bufferOf(given compute.Buffer) (*buffer, error) {
	if own, _ := given.(*buffer); own != nil && own.backend == b {
		return own, nil
	}
	return nil, errors.New("gomlx: the buffer is nil, or of another backend")
}

// retain makes the caller a user of the storage.
func (b *buffer) retain() (*storage, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.storage == nil {
		return nil, errBufferEnded
	}
	b.storage.users.Add(1)
	return b.storage, nil
}

func (b *buffer) with(device compute.DeviceNum, work func(*storage) error) error {
	return b.backend.use(device, func() error {
		s, err := b.retain()
		if err != nil {
			return err
		}
		return errors.Join(work(s), s.release())
	})
}

func (b *buffer) Finalize() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.storage
	b.storage = nil
	b.cleanup.Stop()
	return s.release()
}

func (b *buffer) Backend() compute.Backend { return b.backend }

func (b *buffer) check() error { return b.with(0, func(*storage) error { return nil }) }

func (b *buffer) Shape() (shapes.Shape, error)          { return b.shape, b.check() }
func (b *buffer) DeviceNum() (compute.DeviceNum, error) { return 0, b.check() }

func (b *buffer) ToFlatData(flat any) error {
	return b.with(0, func(s *storage) error {
		bytes, err := dtypes.CheckAnySlice(flat, b.shape.DType, b.shape.Size())
		if err != nil {
			return err
		}
		return s.Read(background, 0, bytes)
	})
}

func (b *buffer) CopyToDevice(device compute.DeviceNum) (result compute.Buffer, err error) {
	err = b.with(device, func(s *storage) error {
		other, err := s.copied(b.shape)
		if err == nil {
			result = newBuffer(other, b.shape)
		}
		return err
	})
	return result, err
}

func (b *backend) BufferFromFlatData(device compute.DeviceNum, flat any, shape shapes.Shape) (result compute.Buffer, err error) {
	err = b.use(device, func() error {
		if err := checkShape(compute.OpTypeParameter, shape); err != nil {
			return fmt.Errorf("gomlx: a buffer: %w", err)
		}
		bytes, err := dtypes.CheckAnySlice(flat, shape.DType, shape.Size())
		if err != nil {
			return err
		}
		s, err := b.newStorage(shape)
		if err != nil {
			return err
		} else if err := s.Write(background, 0, bytes); err != nil {
			return errors.Join(err, s.release())
		}
		result = newBuffer(s, shape)
		return nil
	})
	return result, err
}

// A buffer may move at any time, so the host cannot hold on to its bytes.
var errNotShared = notImplemented("gomlx: shared buffers")

func (*backend) HasSharedBuffers() bool { return false }
func (*buffer) Data() (any, error)      { return nil, errNotShared }

func (*backend) NewSharedBuffer(compute.DeviceNum, shapes.Shape) (compute.Buffer, any, error) {
	return nil, nil, errNotShared
}

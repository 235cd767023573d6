package memory

import (
	"context"
	"fmt"
)

// Loan is where an app finds a buffer that was lent to it.
type Loan struct {
	// Buffer is a VkBuffer. Its bytes outside the range belong to other buffers.
	Buffer       uint64
	Offset, Size int64

	lender   *Buffer
	returned bool
}

// Lend gives the app of an adopted device a buffer to read or write, until [Loan.Return]. It waits for the
// work on the buffer so far. Programs may go on using it, but it neither moves nor spills, and cannot be closed.
func (b *Buffer) Lend(ctx context.Context) (*Loan, error) {
	if b.engine().Image() != nil {
		return nil, fmt.Errorf("memory: %v is no VkBuffer: lend it with Image.Lend", b)
	}
	where, err := b.engine().Lend(ctx)
	if err != nil {
		return nil, err
	}
	return &Loan{Buffer: where.Block.Handle(), Offset: where.Offset, Size: b.Size(), lender: b}, nil
}

// Return ends the loan. The app's own work on the buffer must have finished. Returning twice is harmless.
func (l *Loan) Return() {
	if l != nil && l.lender != nil {
		l.lender.engine().TakeBack(&l.returned)
	}
}

// Wrap makes State of size bytes of an app's VkBuffer, from an offset that is a multiple of 256. The buffer
// needs the usages of whatever it is given to: storage or uniform for kernels, and transfer for the rest.
// It counts against no limit. Close waits for the device, and once it has succeeded the app may destroy its buffer.
//
// Two wraps of the same bytes are not known to conflict, so no program may use both. One that is
// bound to a placeholder needs the storage usage, because a copy to that may become a kernel's write.
func (m *Manager) Wrap(vkBuffer uint64, offset, size int64, label string) (*Buffer, error) {
	b, err := m.engine().Wrap(vkBuffer, offset, size, label)
	return (*Buffer)(b), err
}

// IsWrapped reports whether the buffer came from [Manager.Wrap].
func (b *Buffer) IsWrapped() bool { return b.engine().IsWrapped() }

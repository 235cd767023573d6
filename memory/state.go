package memory

import "github.com/scoria-gpu/scoria/internal/driver/hal"

// maxSpareStates bounds what closing many buffers leaves behind.
const maxSpareStates = 1024

// state is what changes about a buffer. It is apart so that it can be reused: the
// garbage of a new buffer is then small, and costs the same however many are open.
type state struct {
	dirty     bool // the device has newer bytes than the backing
	sealed    bool // a kernel has used these Weights
	needed    bool // by the submission being prepared
	leaves    bool
	hostsTurn bool // with this pinned memory
	excused   bool // from manager.committed, until it is next placed
	edited    bool // by one of its views
	closed    bool
	views     int32
	loans     int32
	index     int // in manager.open

	resident *span
	// zeroFrom is where the bytes of a resident buffer start that count as zero but are not yet.
	zeroFrom     int64
	stamp        hal.Stamp // the device's last use of the buffer or its backing
	older, newer *Buffer
	backing      backing
	imported     *imported

	windows      []*Buffer
	widestWindow int64   // no narrower than any of them
	parent       *Buffer // of a window
	offset       int64   // in the parent
}

func (m *Manager) newState() *state {
	last := len(m.spareStates) - 1
	if last < 0 {
		return new(state)
	}
	s := m.spareStates[last]
	m.spareStates = m.spareStates[:last]
	return s
}

// recycleState leaves a buffer closed.
func (m *Manager) recycleState(b *Buffer) {
	if *b.state = (state{}); len(m.spareStates) < maxSpareStates {
		m.spareStates = append(m.spareStates, b.state)
	}
	b.state = &m.closedState
}

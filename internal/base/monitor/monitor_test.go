package monitor

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWaitEndsWithItsConditionOrItsContext(t *testing.T) {
	var m Monitor
	ready := false
	m.Lock()
	defer m.Unlock()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, m.Await(ended, func() bool { return ready }), context.Canceled)
	assert.Empty(t, m.waiters)
	go func() {
		m.Lock()
		defer m.Unlock()
		ready = true
		m.Broadcast()
	}()
	require.NoError(t, m.Await(t.Context(), func() bool { return ready }))
	assert.True(t, ready)
}

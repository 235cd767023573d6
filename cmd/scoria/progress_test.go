package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestProgressShowsBeforeTheFirstPercent(t *testing.T) {
	var screen strings.Builder
	p := &progress{terminal: &screen}
	p.count("embedding", 3, 1_000_000)
	assert.Contains(t, screen.String(), "embedding 3 of 1000000")
}

type signallingWriter chan struct{}

func (w signallingWriter) Write(p []byte) (int, error) {
	select {
	case w <- struct{}{}:
	default:
	}
	return len(p), nil
}

func TestProgressMovesWithoutReports(t *testing.T) {
	written := make(signallingWriter, 1)
	p := &progress{terminal: written, label: "opening the model"}
	defer p.keepMoving()()
	assert.Eventually(t, func() bool { return len(written) > 0 }, time.Minute, time.Millisecond)
}

func TestGroupsStartWithOneTextAndGrow(t *testing.T) {
	lines, err := readTextLines(t.Context(), strings.NewReader(strings.Repeat("a\n", 40)))
	require.NoError(t, err)
	var sizes []int
	for texts, err := range lines.growingGroups(1, 10) {
		require.NoError(t, err)
		sizes = append(sizes, len(texts))
	}
	assert.Equal(t, []int{1, 2, 3, 5, 8, 10, 10, 1}, sizes)
}

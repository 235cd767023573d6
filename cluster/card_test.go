package cluster

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/testing/testrig"
)

// These take the kernels that the simulated card would, in its subgroups and on its matrix units.

func TestPassOnTheCard(t *testing.T) {
	const rows, columns, k = 700, 70, 150
	card, values := testrig.OpenCard(t), points(rows, columns, plain)
	for _, precision := range []Precision{F32, F16} {
		shard, err := NewShard(card.Device, DataOf(values, columns), k, ShardOptions{Precision: precision})
		require.NoError(t, err)
		checkPass(t, shard, values, nearRows(values, k, columns))
		require.NoError(t, shard.Close())
	}
	card.RanOnMatrices("kmeans_assign")
}

func TestNeighboursOnTheCard(t *testing.T) {
	card := testrig.OpenCard(t)
	for _, c := range []struct{ rows, queries, k int }{{1025, 70, 31}, {50, 600, 3}, {3000, 1, 100}} {
		p := newProblem(c.rows, c.queries, 33, Euclidean, plain)
		p.check(t, p.search(t, card.Device, c.k))
	}
}

package models

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/vk"
)

func TestDefaultBucketsCoverEveryLength(t *testing.T) {
	list, err := newBucketList(defaultBuckets(vk.Software, 200), 200)
	require.NoError(t, err)
	assert.Equal(t, bucketList{{1, 16}, {4, 16}, {1, 32}, {4, 32}, {1, 64}, {1, 128}, {1, 200}}, list)
	assert.Subset(t, defaultBuckets(vk.Discrete, 512), []Bucket{{1, 16}, {64, 128}, {16, 512}, {1, 512}})
}

func TestBatchesHoldTextsOfLikeLength(t *testing.T) {
	list, err := newBucketList([]Bucket{{2, 32}, {4, 8}, {1, 8}, {4, 8}}, 100)
	require.NoError(t, err)
	for _, c := range []struct {
		lengths []int
		want    [][]int
	}{
		{[]int{8, 2, 9, 3}, [][]int{{1, 3, 0}, {2}}},
		{[]int{7, 6, 5, 4, 3, 2}, [][]int{{5, 4, 3, 2}, {1}, {0}}},
		{[]int{40, 32, 33, 20, 10}, [][]int{{4, 3}, {1}, {2}, {0}}},
	} {
		assert.Equal(t, c.want, list.batches(c.lengths), c.lengths)
	}
}

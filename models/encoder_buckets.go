package models

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/scoria-gpu/scoria/vk"
)

// Bucket is a shape that an encoder or a reranker keeps a program for: so many texts, each padded to so many tokens.
type Bucket struct{ Texts, Tokens int }

func (b Bucket) check() error {
	if b.Texts < 1 || b.Tokens < 1 || b.Texts > mostRunTokens/b.Tokens {
		return fmt.Errorf("models: a bucket of %d texts and %d tokens must hold from 1 to %d tokens in all", b.Texts, b.Tokens, mostRunTokens)
	}
	return nil
}

const (
	fewestBucketTokens = 16
	mostBucketTexts    = 64
	// A batch of so many tokens keeps a device busy. Startup runs every bucket twice, which a CPU feels.
	gpuBatchTokens, softwareBatchTokens = 8192, 128
)

// defaultBuckets doubles the tokens and quadruples the texts. Every length has a bucket for one text.
func defaultBuckets(device vk.DeviceType, maxTokens int) (buckets []Bucket) {
	batchTokens := gpuBatchTokens
	if device == vk.Software {
		batchTokens = softwareBatchTokens
	}
	for tokens := fewestBucketTokens; ; tokens *= 2 {
		for texts := 1; texts == 1 || texts <= min(mostBucketTexts, batchTokens/tokens); texts *= 4 {
			buckets = append(buckets, Bucket{texts, tokens})
		}
		if tokens >= maxTokens {
			return buckets
		}
	}
}

// bucketList is sorted by tokens, then by texts.
type bucketList []Bucket

func newBucketList(buckets []Bucket, maxTokens int) (list bucketList, err error) {
	for _, b := range buckets {
		b.Tokens = min(b.Tokens, maxTokens)
		if err := b.check(); err != nil {
			return nil, err
		}
		list = append(list, b)
	}
	slices.SortFunc(list, func(a, b Bucket) int { return cmp.Or(cmp.Compare(a.Tokens, b.Tokens), cmp.Compare(a.Texts, b.Texts)) })
	return slices.Compact(list), nil
}

// batches groups the indices of texts that need the same tokens in a bucket. A text that fits none goes alone.
func (list bucketList) batches(lengths []int) (batches [][]int) {
	order := make([]int, len(lengths))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(lengths[a], lengths[b]) })
	for len(list) > 0 {
		tokens := list[0].Tokens
		sizes := takeWhile(&list, func(b Bucket) bool { return b.Tokens == tokens })
		for group := takeWhile(&order, func(i int) bool { return lengths[i] <= tokens }); len(group) > 0; {
			// The largest batch that is more than half full, or else the smallest.
			size := sizes[0].Texts
			for _, b := range sizes {
				if len(group) > b.Texts/2 {
					size = b.Texts
				}
			}
			size = min(size, len(group))
			batches, group = append(batches, group[:size]), group[size:]
		}
	}
	return slices.AppendSeq(batches, slices.Chunk(order, 1))
}

// takeWhile cuts the first values that pass a test off a slice, and returns them.
func takeWhile[S ~[]T, T any](values *S, passes func(T) bool) (taken S) {
	n := 0
	for n < len(*values) && passes((*values)[n]) {
		n++
	}
	taken, *values = (*values)[:n], (*values)[n:]
	return taken
}

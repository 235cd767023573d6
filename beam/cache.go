package scoriabeam

import (
	"errors"
	"slices"
	"sync"
)

// mostKeptShards bounds the open files and programs, however small the shards are.
const mostKeptShards = 256

// shardCache keeps the shards that no bundle is using. A bundle takes its shard out, and so has it to itself.
type shardCache struct {
	limit int64

	mu   sync.Mutex
	kept []*shard // the last used is last
}

// take returns nil if the shard is not there.
func (c *shardCache) take(file shardFile) *shard {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.removeLocked(func(s *shard) bool { return s.file.Listing == file.Listing && s.file.Path == file.Path })
}

// put makes room at the cost of other listings, and otherwise closes the new shard.
// Passes go round all the shards, so dropping the oldest would drop each just before its turn.
func (c *shardCache) put(used *shard) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if outdated := c.removeLocked(func(s *shard) bool { return s.file.Path == used.file.Path }); outdated != nil {
		err = outdated.close()
	}
	for len(c.kept) == mostKeptShards || c.bytesLocked()+used.bytes() > c.limit {
		other := c.removeLocked(func(s *shard) bool { return s.file.Listing != used.file.Listing })
		if other == nil {
			return errors.Join(err, used.close())
		}
		err = errors.Join(err, other.close())
	}
	c.kept = append(c.kept, used)
	return err
}

func (c *shardCache) removeLocked(matches func(*shard) bool) *shard {
	i := slices.IndexFunc(c.kept, matches)
	if i < 0 {
		return nil
	}
	found := c.kept[i]
	c.kept = slices.Delete(c.kept, i, i+1)
	return found
}

func (c *shardCache) bytesLocked() (total int64) {
	for _, s := range c.kept {
		total += s.bytes()
	}
	return total
}

func (c *shardCache) close() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.kept {
		err = errors.Join(err, s.close())
	}
	c.kept = nil
	return err
}

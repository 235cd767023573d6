package compile

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/scoria-gpu/scoria/internal/files/diskcache"
	"github.com/scoria-gpu/scoria/vk"
)

const (
	statisticsFile = "statistics"
	// statisticsVersion grows when the file changes, and when vk reads a driver's figures in another way.
	statisticsVersion = 1
	mostStatistics    = 2048 // the oldest go first
)

type savedStatistics struct {
	Version int                `json:"version"`
	Kernels []kernelStatistics `json:"kernels"`
}

// kernelStatistics are decoded only if that kernel is asked about.
type kernelStatistics struct {
	Kernel     string          `json:"kernel"`
	Statistics json.RawMessage `json:"statistics"`
}

// statisticsCache lets a later process pass over a kernel that spills without compiling it.
type statisticsCache struct {
	folder *diskcache.Folder // nil if there is none

	mu      sync.Mutex
	saved   map[string]json.RawMessage // nil until the first question
	unsaved []kernelStatistics
}

func kernelID(key string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(key))) }

func (c *statisticsCache) read() []kernelStatistics {
	var file savedStatistics
	if c.folder == nil || json.Unmarshal(c.folder.Read(statisticsFile), &file) != nil || file.Version != statisticsVersion {
		return nil
	}
	return file.Kernels
}

func (c *statisticsCache) recall(key string) (s vk.Statistics, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.saved == nil {
		c.saved = map[string]json.RawMessage{}
		for _, k := range c.read() {
			c.saved[k.Kernel] = k.Statistics
		}
	}
	err := json.Unmarshal(c.saved[kernelID(key)], &s)
	return s, err == nil
}

func (c *statisticsCache) remember(key string, s vk.Statistics) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if text, err := json.Marshal(s); err == nil && c.folder != nil {
		c.unsaved = append(c.unsaved, kernelStatistics{kernelID(key), text})
	}
}

// save adds to what other processes have saved meanwhile.
func (c *statisticsCache) save() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.unsaved) == 0 {
		return
	}
	var kept []kernelStatistics
	seen := map[string]bool{}
	for _, k := range slices.Backward(append(c.read(), c.unsaved...)) {
		if !seen[k.Kernel] && len(kept) < mostStatistics {
			seen[k.Kernel], kept = true, append(kept, k)
		}
	}
	slices.Reverse(kept)
	if text, err := json.Marshal(savedStatistics{statisticsVersion, kept}); err == nil {
		_ = c.folder.Write(statisticsFile, text)
	}
	c.unsaved = nil
}

package compile

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/scoria-gpu/scoria/internal/driver/hal"
	"github.com/scoria-gpu/scoria/internal/files/diskcache"
)

const (
	pipelinesFile = "pipelines"
	// The cache is saved this long after the last compilation, because a server may never be closed.
	saveDelay = 2 * time.Second
)

// cacheFolder returns nil if there is to be none.
func cacheFolder(config Config, driver hal.Cache) *diskcache.Folder {
	path := cmp.Or(config.CacheDir, os.Getenv("SCORIA_CACHE_DIR"))
	if base, err := os.UserCacheDir(); path == "" && err == nil {
		path = filepath.Join(base, "scoria")
	}
	if config.NoCache || path == "" {
		return nil
	}
	return diskcache.New(path, driver.CacheKey())
}

// pipelineCache keeps the driver's compiled pipelines, and its statistics of them, from one process to the next.
// None of its failures matter, because all that they cost is compiling again.
type pipelineCache struct {
	folder     *diskcache.Folder
	driver     hal.Cache
	statistics statisticsCache

	mu      sync.Mutex
	unsaved *time.Timer
}

func (c *pipelineCache) load() {
	c.statistics.folder = c.folder
	if c.folder != nil && c.driver.MergeCache(c.folder.Read(pipelinesFile)) != nil {
		_ = c.driver.MergeCache(nil)
	}
}

func (c *pipelineCache) noteCompilation() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unsaved != nil {
		c.unsaved.Reset(saveDelay)
	} else if c.folder != nil {
		c.unsaved = time.AfterFunc(saveDelay, c.save)
	}
}

// save adds to what other processes have saved meanwhile. If two save at the same
// instant, one's pipelines are lost until a process compiles them again.
// After it, the cache calls the driver no more until something is compiled.
func (c *pipelineCache) save() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unsaved == nil {
		return
	}
	c.unsaved.Stop()
	c.unsaved = nil
	c.statistics.save()
	saved := c.folder.Read(pipelinesFile)
	_ = c.driver.MergeCache(saved)
	if data, err := c.driver.CacheData(); err == nil && len(data) > 0 && !bytes.Equal(data, saved) {
		_ = c.folder.Write(pipelinesFile, data)
	}
}

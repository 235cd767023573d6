package compile

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/vk"
)

// letters is a driver's cache in which each pipeline is a byte. Those of the software drivers stay empty.
type letters struct {
	held   []byte
	exists bool
}

func (l *letters) CacheKey() []byte { return []byte("letters") }
func (l *letters) CacheData() ([]byte, error) {
	return slices.Compact(slices.Sorted(slices.Values(l.held))), nil
}

func (l *letters) MergeCache(data []byte) error {
	if slices.Contains(data, '!') {
		return errors.New("refused")
	}
	l.held, l.exists = append(l.held, data...), true
	return nil
}

func startProcess(dir string) (*pipelineCache, *letters) {
	driver := new(letters)
	c := &pipelineCache{folder: cacheFolder(Config{CacheDir: dir}, driver), driver: driver}
	c.load()
	return c, driver
}

func TestProcessesAddToEachOthersCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		closing, first := startProcess(dir)
		serving, second := startProcess(dir)
		first.held, second.held = []byte("ab"), []byte("bc")
		closing.noteCompilation()
		serving.noteCompilation()
		closing.save()
		time.Sleep(2 * saveDelay)
		_, third := startProcess(dir)
		assert.Equal(t, "abc", string(third.held))
	})
}

func TestDataThatTheDriverRefusesIsReplaced(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, cacheFolder(Config{CacheDir: dir}, new(letters)).Write(pipelinesFile, []byte("!")))
	c, driver := startProcess(dir)
	assert.True(t, driver.exists)
	driver.held = []byte("a")
	c.noteCompilation()
	c.save()
	assert.Equal(t, "a", string(c.folder.Read(pipelinesFile)))
}

func TestSavedStatisticsAreBoundedAndVersioned(t *testing.T) {
	dir := t.TempDir()
	recalls := func(key string) bool {
		c, _ := startProcess(dir)
		_, found := c.statistics.recall(key)
		return found
	}
	c, _ := startProcess(dir)
	for i := range mostStatistics + 1 {
		c.statistics.remember(strconv.Itoa(i), vk.Statistics{Spills: i})
	}
	c.statistics.save()
	assert.False(t, recalls("0"))
	assert.True(t, recalls("1"))

	later := bytes.Replace(c.folder.Read(statisticsFile), []byte(`"version":1`), []byte(`"version":2`), 1)
	require.NoError(t, c.folder.Write(statisticsFile, later))
	assert.False(t, recalls("1"))
}

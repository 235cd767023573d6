package compile

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
)

const choicesFile = "choices"

// choices are what was saved for the device, and what this process has changed since.
type choices struct {
	mu             sync.Mutex
	saved, changed map[string]string
}

func (c *Compiler) readChoices() map[string]string {
	var all map[string]string
	if c.cache.folder == nil || json.Unmarshal(c.cache.folder.Read(choicesFile), &all) != nil || all == nil {
		return map[string]string{}
	}
	return all
}

// Choose keeps a value under a key, or with an empty one forgets the key.
func (c *Compiler) Choose(key, value string) {
	c.choices.mu.Lock()
	defer c.choices.mu.Unlock()
	c.choices.changed[key] = value
}

// Chosen returns what Choose kept under a key, or nothing.
func (c *Compiler) Chosen(key string) string {
	all := &c.choices
	all.mu.Lock()
	defer all.mu.Unlock()
	if value, changed := all.changed[key]; changed {
		return value
	}
	return all.saved[key]
}

// SaveChoices adds the choices to a file beside the pipeline cache, and returns its path.
func (c *Compiler) SaveChoices() (path string, err error) {
	folder := c.cache.folder
	if folder == nil {
		return "", errors.New("pipeline: choices cannot be saved, because the disk cache is off or has no folder; set SCORIA_CACHE_DIR")
	}
	c.choices.mu.Lock()
	defer c.choices.mu.Unlock()
	all := c.readChoices()
	maps.Copy(all, c.choices.changed)
	maps.DeleteFunc(all, func(_, value string) bool { return value == "" })
	text, err := json.MarshalIndent(all, "", "  ")
	if err == nil {
		err = folder.Write(choicesFile, text)
	}
	if err != nil {
		return "", fmt.Errorf("pipeline: saving choices: %w", err)
	}
	return folder.Path(choicesFile), nil
}

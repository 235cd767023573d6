package catalog

import (
	_ "embed" // for the winners
	"encoding/json"
	"sync"
)

//go:embed winners.json
var winnersFile []byte

// Winners is the form of winners.json: the kernels that were measured to be fastest on real cards.
type Winners struct {
	Version int `json:"version"`
	// Architectures maps the name of one, and then a [Key], to the name of a variant.
	Architectures map[string]map[string]string `json:"architectures"`
}

var winners = sync.OnceValue(func() map[string]map[string]string {
	var all Winners
	_ = json.Unmarshal(winnersFile, &all) // a test reads the same file
	return all.Architectures
})

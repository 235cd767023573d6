package mirror

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNestedTypesAreConverted(t *testing.T) {
	type innerKey uint8
	type innerPair struct{ A, B int }
	type inner struct {
		Extra     bool
		List, Nil []innerPair
		ByKey     map[innerKey]innerPair
	}
	type key uint8
	type pair struct{ A, B int }
	type outer struct {
		ByKey     map[key]pair
		List, Nil []pair
	}
	got := To[outer](inner{List: []innerPair{{1, 2}}, ByKey: map[innerKey]innerPair{7: {3, 4}}})
	assert.Equal(t, outer{List: []pair{{1, 2}}, ByKey: map[key]pair{7: {3, 4}}}, got)
	assert.Panics(t, func() { To[inner](got) }, "a field has no source")
}

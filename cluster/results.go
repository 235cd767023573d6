package cluster

import (
	"fmt"
	"math"

	"github.com/scoria-gpu/scoria/internal/base/hostmem"
	"github.com/scoria-gpu/scoria/internal/base/units"
	"github.com/scoria-gpu/scoria/memory"
)

// mostHeld is the most distances that a call returns at once.
const mostHeld = min(1<<31, math.MaxInt/16)

// checkHeld keeps a result that is returned whole from exhausting memory by mistake, as for queries that are not there.
func (c *contents) checkHeld(queries Data, each int64, instead string) error {
	if err := c.checkFits(queries, "queries"); err != nil || queries.Rows == 0 {
		return err
	}
	if float64(queries.Rows)*float64(each) > mostHeld {
		return fmt.Errorf("cluster: %d × %d distances are too many to return at once; Index.%s gives them in parts", queries.Rows, each, instead)
	}
	if _, err := queries.read(queries.Rows-1, 1); err != nil {
		return inQueries(err)
	}
	return nil
}

func newResults[T units.Number](count int64, instead string) ([]T, error) {
	return inRAM[T](count, fmt.Sprintf("%d results in RAM, which %s would give in parts,", count, instead))
}

// inRAM reports a lack of RAM, where make would end the process.
func inRAM[T units.Number](count int64, what string) ([]T, error) {
	values, err := hostmem.Make[T](count)
	if err != nil {
		return nil, &memory.OutOfMemoryError{What: what, Requested: count * units.SizeOf[T](), Cause: err}
	}
	return values, nil
}

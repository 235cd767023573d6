package record

import "github.com/scoria-gpu/scoria/memory"

// Promise is a view with what its kernel promises about it. The fields are those of plan.Access.
type Promise struct {
	memory.View
	Once, Overwrites bool
	Sweep            int32
}

//go:build !windows

package clock

import "time"

// Now is a moment to compare only with others of this package.
func Now() time.Time { return time.Now() }

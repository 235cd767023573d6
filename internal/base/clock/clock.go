// Package clock times short work. On Windows, package time moves in steps of 0.5 to 16 ms, and a dispatch takes microseconds.
package clock

import "time"

// Since is the time that has passed after a result of [Now].
func Since(start time.Time) time.Duration { return Now().Sub(start) }

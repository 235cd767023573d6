package memory

import "github.com/scoria-gpu/scoria/internal/base/units"

// ParseSize reads a count of bytes as the command line does for a budget, such as 512MiB or 1.5GB.
func ParseSize(text string) (int64, error) { return units.Parse(text) }

package cluster

import (
	"context"

	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/workload"
)

// Profile describes one [Shard.Pass], from its recording. It compiles and allocates nothing.
func (s *Shard) Profile() (workload.Profile, error) {
	summary, err := resultOf(context.Background(), s.admitted(), func(context.Context) (pipeline.Summary, error) { return s.sums.Summarize() })
	if err != nil {
		return workload.Profile{}, err
	}
	return workload.ProfileOf(summary)
}

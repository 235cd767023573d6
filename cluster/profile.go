package cluster

import "github.com/scoria-gpu/scoria/workload"

// Profile describes one [Shard.Pass], from its recording. It compiles and allocates nothing.
func (s *Shard) Profile() (workload.Profile, error) {
	summary, err := s.sums.Summarize()
	if err != nil {
		return workload.Profile{}, err
	}
	p, err := workload.ProfileOf(summary)
	if err != nil {
		return p, err
	}
	// The kernels declare no work, because their chunks bound it. A row meets every centroid of whole tiles.
	p.ComputeIntensity = 2 * float64(s.data.Rows) * float64(s.tiling.paddedK) * float64(s.tiling.paddedColumns) / p.Bytes()
	return p, p.Check()
}

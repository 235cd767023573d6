package cluster

import (
	"context"
	"fmt"

	"github.com/scoria-gpu/scoria"
)

// AssignOptions mean the same as in [KMeansOptions]. Spherical must be as it was when the centroids were found.
type AssignOptions struct {
	Spherical bool
	Precision Precision
	Group     *scoria.Group
}

// Assign returns the number of the nearest centroid for each of any number of rows. The centroids lie row after row.
// For more labels than RAM holds, give [KMeans] the centroids as Init, a negative MaxIterations and Labels.
func Assign(ctx context.Context, device *scoria.Device, data Data, centroids []float64, o AssignOptions) ([]uint32, error) {
	if data.isEmpty() {
		_, err := groupOf(device, o.Group)
		return nil, err
	}
	if err := data.check(); err != nil {
		return nil, err
	}
	if len(centroids) == 0 || len(centroids)%data.Columns != 0 {
		return nil, fmt.Errorf("cluster: %d values are not whole centroids of the data's %d columns", len(centroids), data.Columns)
	}
	var labels []uint32
	options := KMeansOptions{Init: centroids, Spherical: o.Spherical, Precision: o.Precision, Group: o.Group}
	err := withRun(ctx, device, data, len(centroids)/data.Columns, options, func(ctx context.Context, r *run) error {
		centroids, err := r.startingCentroids(ctx)
		if err != nil {
			return err
		}
		if labels, err = newResults[uint32](data.Rows, "KMeansOptions.Labels"); err != nil {
			return err
		}
		rest := labels
		return r.assign(ctx, centroids, func(run []uint32) error {
			rest = rest[copy(rest, run):]
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return labels, nil
}

// Package kernel lists the families of built-in kernels.
package kernel

import (
	"fmt"
	"strings"

	"github.com/scoria-gpu/scoria/internal/kernel/attention"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/internal/kernel/conv"
	"github.com/scoria-gpu/scoria/internal/kernel/elements"
	"github.com/scoria-gpu/scoria/internal/kernel/fft"
	"github.com/scoria-gpu/scoria/internal/kernel/indexing"
	"github.com/scoria-gpu/scoria/internal/kernel/kmeans"
	"github.com/scoria-gpu/scoria/internal/kernel/matmul"
	"github.com/scoria-gpu/scoria/internal/kernel/matvec"
	"github.com/scoria-gpu/scoria/internal/kernel/neighbours"
	"github.com/scoria-gpu/scoria/internal/kernel/rows"
	"github.com/scoria-gpu/scoria/internal/kernel/sorting"
)

// Families lists them all.
func Families() []catalog.Listing {
	return []catalog.Listing{
		elements.Plain.Listing(), elements.Curves.Listing(), elements.Transpose.Listing(), elements.Rotary.Listing(), elements.FusedRotary.Listing(),
		rows.Normalize.Listing(), rows.Reduce.Listing(), rows.Scan.Listing(), rows.Select.Listing(), rows.Merge.Listing(),
		matmul.Family.Listing(),
		indexing.Gather.Listing(), indexing.Scatter.Listing(),
		matvec.Family.Listing(),
		conv.Tiled.Listing(), conv.Direct.Listing(), conv.Pool.Listing(), conv.PoolGradient.Listing(),
		attention.Family.Listing(), attention.Merge.Listing(),
		fft.Family.Listing(),
		kmeans.Assign.Listing(), kmeans.Sum.Listing(), neighbours.Measure.Listing(), neighbours.Select.Listing(),
		sorting.Short.Listing(), sorting.Radix.Listing(), sorting.Compact.Listing(), sorting.Histogram.Listing(),
	}
}

// Names are those of the families.
func Names() (names []string) {
	for _, f := range Families() {
		names = append(names, f.Name)
	}
	return names
}

// Named returns a family, or an error that lists them all.
func Named(name string) (catalog.Listing, error) {
	for _, f := range Families() {
		if f.Name == name {
			return f, nil
		}
	}
	return catalog.Listing{}, fmt.Errorf("no family of kernels is named %q; there are %s", name, strings.Join(Names(), ", "))
}

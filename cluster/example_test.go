package cluster_test

import (
	"context"
	"fmt"
	"log"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/cluster"
)

func ExampleKMeans() {
	device, err := scoria.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close() //nolint:errcheck

	points := cluster.DataOf([]float32{0, 0, 0, 2, 10, 0, 10, 2}, 2)
	result, err := cluster.KMeans(context.Background(), device, points, 2, cluster.KMeansOptions{Init: []float64{0, 0, 9, 9}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Centroids, result.Inertia)
	// Output: [0 1 10 1] 4
}

func ExampleNearest() {
	device, err := scoria.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close() //nolint:errcheck

	points, query := cluster.DataOf([]float32{9, 9, 3, 4, 0, 1}, 2), cluster.DataOf([]float32{0, 0}, 2)
	nearest, err := cluster.Nearest(context.Background(), device, points, query, 2, cluster.Euclidean)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(nearest.Indices, nearest.Distances)
	// Output: [2 1] [1 5]
}

func ExampleIndex() {
	ctx := context.Background()
	device, err := scoria.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close() //nolint:errcheck

	index, err := cluster.NewIndex(device, cluster.Data{}, cluster.IndexOptions{Metric: cluster.InnerProduct})
	if err != nil {
		log.Fatal(err)
	}
	defer index.Close() //nolint:errcheck
	if _, err := index.Add(ctx, cluster.DataOfRows([][]float32{{1, 0}, {3, 4}, {-1, -1}})); err != nil {
		log.Fatal(err)
	}
	err = index.Search(ctx, cluster.DataOf([]float32{1, 2}, 2), 2, func(n cluster.Neighbours) error {
		fmt.Println(n.Indices, n.Distances)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [1 0] [11 1]
}

// One step of k-means over two shards, which could as well be on two devices or machines.
func ExampleShard() {
	device, err := scoria.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close() //nolint:errcheck

	pass := func(points ...float32) *cluster.Partial {
		shard, err := cluster.NewShard(device, cluster.DataOf(points, 2), 2, cluster.ShardOptions{})
		if err != nil {
			log.Fatal(err)
		}
		defer shard.Close() //nolint:errcheck
		partial, err := shard.Pass(context.Background(), []float64{0, 0, 9, 9})
		if err != nil {
			log.Fatal(err)
		}
		return partial
	}
	total := pass(0, 0, 10, 0)
	if err := total.Merge(pass(0, 2, 10, 2)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(total.Means())
	// Output: [0 1 10 1] <nil>
}

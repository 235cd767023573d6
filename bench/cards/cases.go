package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/internal/timing/benchmark"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/vk"
)

// class decides which bars a case is held to.
type class uint8

const (
	other class = iota
	product
	matVec
	attention
	kMeans
	// usersKernels need only compile. Among twins, that in Go is held to that in GLSL.
	usersKernels
	twins
)

// precision is what a case lets either side round its f32 operands to.
type precision string

const (
	exact  precision = "exact"
	toF16  precision = "f16"
	toInt8 precision = "int8"
)

// input makes an operand whose contents do not matter.
type input = func(ops.DType, ...int) ops.Tensor

// testCase is work whose kernels are read. It has either record or perform.
type testCase struct {
	name    string
	class   class
	record  func(*pipeline.Recorder, input)
	perform func(context.Context, *scoria.Device) error
	// peer is the same work for ggml, or for k-means a product of its shape.
	peer problem
}

// hasMainLoop is false of the small operations, whose loops multiply only in passing.
func (t testCase) hasMainLoop() bool { return t.class != other || t.perform != nil }

// problem is one for bench/peers/ggml.c.
type problem struct {
	operation, first, main string
	shape                  map[string]int
	precision              precision
}

func (p problem) line() string {
	line := fmt.Sprintf("case %s %s %s 0 0 0 0", p.operation, p.first, p.main)
	for _, axis := range slices.Sorted(maps.Keys(p.shape)) {
		line += fmt.Sprintf(" %s=%d", axis, p.shape[axis])
	}
	return line
}

// mostVectors is how many rows ggml multiplies with its matrix × vector kernels.
const mostVectors = 8

func productCase(name string, first, weights string, m, n, k int, p precision) testCase {
	c := testCase{name: name, class: product, peer: problem{"matmul", first, weights, map[string]int{"m": m, "n": n, "k": k}, p}}
	if m <= mostVectors {
		c.class = matVec
	}
	return c
}

// attentionCase gives ggml no mask, because our count is of a tile that needs none.
func attentionCase(name, cache string, heads, kvHeads, queries, keys, dim int, p precision) testCase {
	shape := map[string]int{"heads": heads, "kv_heads": kvHeads, "queries": queries, "keys": keys, "dim": dim, "unmasked": 1}
	return testCase{name: name, class: attention, peer: problem{"causal_attention", "f32", cache, shape, p}}
}

func allCases() []testCase {
	all := slices.Concat(benchmarkCases(), modelCases(), fusedCases(), sortingCases(), reductionCases(), indexingCases(), controlCases(), convCases(), functionCases())
	for _, p := range []cluster.Precision{cluster.F32, cluster.F16} {
		all = append(all, kMeansCase("kmeans-gpt2", 50257, 768, 256, p), kMeansCase("kmeans-digits", 1797, 64, 10, p),
			kMeansCase("kmeans-odd", 100_000, 33, 30, p), kMeansCase("kmeans-short", 100_000, 3, 60, p))
	}
	// Between them, these take each tile of distances and the formulas that need the most registers.
	return append(all, nearestCase("knn-cosine", 50257, 768, 50, 100, cluster.Cosine),
		nearestCase("knn-one-query", 100_000, 63, 1, 1, cluster.Manhattan), nearestCase("knn-hamming", 100_000, 63, 4, 10, cluster.Hamming),
		nearestCase("knn-powers", 100_000, 63, 1000, 10, cluster.Minkowski(7)), nearestCase("knn-long-lists", 30, 63, 1000, 30, cluster.Chebyshev))
}

func benchmarkCases() (all []testCase) {
	cases, _ := benchmark.Select()
	for _, b := range cases {
		p := b.Problem()
		c, n, rounding := testCase{name: p.Name}, p.Shape, cmp.Or(precision(p.Rounding), exact)
		switch p.Operation {
		case "matmul":
			c = productCase(p.Name, p.Inputs[0].Type, p.Type, n["m"], n["n"], n["k"], rounding)
		case "causal_attention":
			c = attentionCase(p.Name, p.Type, n["heads"], n["kv_heads"], n["queries"], n["keys"], n["dim"], rounding)
		case "conv_2d", "conv_2d_input_gradient", "conv_2d_filter_gradient":
			if n["groups"] == 1 { // ggml has no gradients, so the convolution stands in for them
				c.class, c.peer = product, problem{"conv_2d", p.Type, p.Type, n, rounding}
			}
		case "kmeans_pass":
			if rounding == exact {
				all = append(all, kMeansCase(p.Name, n["rows"], n["columns"], n["k"], cluster.F32), kMeansCase(p.Name, n["rows"], n["columns"], n["k"], cluster.F16))
			}
			continue
		case "nearest":
			all = append(all, nearestCase(p.Name, n["rows"], n["columns"], n["queries"], n["k"], cluster.Euclidean))
			continue
		case "upload":
			continue
		}
		c.record = b.Record
		all = append(all, c)
	}
	return all
}

// blank reads as zeros.
type blank struct{}

func (blank) ReadAt(dst []byte, _ int64) (int, error) {
	clear(dst)
	return len(dst), nil
}

// blankRows leaves out the rows of all but the first chunks, which would take the same kernels.
func blankRows(rows, columns int) cluster.Data {
	return cluster.Data{Source: blank{}, Rows: int64(min(rows, 1<<17)), Columns: columns}
}

// unlessWrong drops the library's refusal of results, which no card here computes.
func unlessWrong(err error) error {
	if errors.Is(err, vk.ErrWrongResults) {
		return nil
	}
	return err
}

func kMeansCase(name string, rows, columns, k int, p cluster.Precision) testCase {
	c := productCase(fmt.Sprint(name, "-", p), p.String(), p.String(), 4096, max(k, 128), columns, exact)
	c.class = kMeans
	c.perform = func(ctx context.Context, device *scoria.Device) error {
		shard, err := cluster.NewShard(device, blankRows(rows, columns), k, cluster.ShardOptions{Precision: p})
		if err != nil {
			return err
		}
		centroids := make([]float64, k*columns)
		_, passErr := shard.Pass(ctx, centroids)
		err = shard.Assign(ctx, centroids, func([]uint32) error { return nil })
		return errors.Join(unlessWrong(passErr), unlessWrong(err), shard.Close())
	}
	return c
}

func nearestCase(name string, rows, columns, queries, k int, metric cluster.Metric) testCase {
	return testCase{name: name, perform: func(ctx context.Context, device *scoria.Device) error {
		index, err := cluster.NewIndex(device, blankRows(rows, columns), cluster.IndexOptions{Metric: metric})
		if err != nil {
			return err
		}
		err = index.Search(ctx, blankRows(queries, columns), k, func(cluster.Neighbours) error { return nil })
		return errors.Join(unlessWrong(err), index.Close())
	}}
}

func typeName(d ops.DType) string { return strings.ToLower(d.String()) }

package main

// A peer's program takes a device as its argument, and reads a problem from each line:
//
//	NAME OPERATION FIRST_INPUT_TYPE MAIN_TYPE WARM_UP RUN SAMPLES PATIENCE AXIS=LENGTH...
//
// The four numbers are those of a stopwatch.Watch, whose method it follows. It prints
// a line that says where it runs, then NAME SECONDS for each problem that it can do.
//
// For ./cards, ggml's also takes an empty device for the first, and unmasked=1 in attention. With
// no SAMPLES it runs a problem once on whatever its memory holds, and prints NAME done.

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/internal/timing/stopwatch"
	"github.com/scoria-gpu/scoria/vk"
)

func problemLines(device vk.Info, rows []*row) string {
	var lines strings.Builder
	for _, r := range rows {
		watch := stopwatch.For(device)
		if r.Operation == "chain" {
			watch = watch.ForLatency()
		}
		fmt.Fprint(&lines, r.Name, " ", r.Operation, " ", r.Inputs[0].Type, " ", r.Type, " ")
		fmt.Fprint(&lines, watch.WarmUp.Seconds(), watch.Run.Seconds(), watch.Samples, watch.Patience.Seconds())
		for _, axis := range slices.Sorted(maps.Keys(r.Shape)) {
			fmt.Fprintf(&lines, " %s=%d", axis, r.Shape[axis])
		}
		lines.WriteString("\n")
	}
	return lines.String()
}

// keepTimes gives the rows the times in a peer's output, under each of some names, and returns its first line.
func keepTimes(output []byte, rows []*row, peers ...peer) (where string) {
	where, rest, _ := strings.Cut(string(output), "\n")
	for line := range strings.Lines(rest) {
		var name string
		var seconds float64
		_, err := fmt.Sscan(line, &name, &seconds)
		if i := slices.IndexFunc(rows, func(r *row) bool { return r.Name == name }); err == nil && i >= 0 {
			for _, p := range peers {
				rows[i].keep(p, seconds)
			}
		}
	}
	return where
}

// ggmlPath is a way to run ggml, and the problems for which that is a fair one.
type ggmlPath struct {
	name     string
	settings []string
	peers    []peer
	takes    func(*row) bool
}

func (p ggmlPath) isKHR() bool { return slices.Contains(p.peers, ggmlKHR) }

const noMatrices, noMatrices2, noF16 = "GGML_VK_DISABLE_COOPMAT=1", "GGML_VK_DISABLE_COOPMAT2=1", "GGML_VK_DISABLE_F16=1"

// im2col makes peers/ggml.c convolve through a copy and a product, and not with ggml's direct kernel.
const im2col = "PEER_IM2COL=1"

// Left alone, ggml rounds f32 matrices to f16, and may round a vector to 8 bits against quantised weights.
var ggmlPaths = []ggmlPath{
	{"default", nil, []peer{ggml}, func(r *row) bool { return !isF32Product(r) && !isExactMatVec(r) }},
	{"KHR", []string{noMatrices2}, []peer{ggml, ggmlKHR}, usesMatrixUnits},
	{"f32", []string{noMatrices, noMatrices2, noF16}, []peer{ggml}, isF32Product},
	{"unrounded vector", []string{"GGML_VK_DISABLE_MMVQ=1"}, []peer{ggml}, func(r *row) bool { return r.Family == "matvec" }},
	{"im2col", []string{im2col}, []peer{ggml}, func(r *row) bool { return r.Operation == "conv_2d" && !isF32Product(r) }},
	{"f32 im2col", []string{im2col, noMatrices, noMatrices2, noF16}, []peer{ggml}, func(r *row) bool { return r.Operation == "conv_2d" && isF32Product(r) }},
}

func isProduct(r *row) bool { return r.Family == "gemm" || r.Operation == "conv_2d" }

func isF32Product(r *row) bool { return isProduct(r) && r.Type == "f32" }

func isExactMatVec(r *row) bool { return r.Family == "matvec" && r.Rounding == "" }

func usesMatrixUnits(r *row) bool {
	return isProduct(r) && r.Type != "f32" || r.Family == "attention"
}

func (h *harness) ggml(ctx context.Context, rows []*row) (err error) {
	for _, path := range ggmlPaths {
		taken := slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return !path.takes(r) })
		if len(taken) > 0 && (!path.isKHR() || len(h.results.Device.Features.MatrixShapes) > 0) {
			say("ggml, %s path", path.name)
			err = errors.Join(err, h.runGGML(ctx, path, taken))
		}
	}
	return err
}

func (h *harness) runGGML(ctx context.Context, path ggmlPath, rows []*row) error {
	device := h.results.Device
	output, err := execute(ctx, h.ggmlEnvironment(path), problemLines(device, rows), filepath.Join(h.folder, "ggml"), device.Name)
	h.ggmlDevice = keepTimes(output, rows, path.peers...)
	return err
}

func (h *harness) pytorch(ctx context.Context, rows []*row) error {
	script := filepath.Join(h.folder, "pytorch.py")
	if h.torch == "auto" {
		h.torch = "cuda"
		if _, err := execute(ctx, nil, "", h.python, script, h.torch); err != nil {
			h.torch = "off"
			lines := strings.Split(err.Error(), "\n")
			say("leaving PyTorch out: %s", lines[len(lines)-1])
		}
	}
	if h.torch == "off" {
		return nil
	}
	say("PyTorch")
	output, err := execute(ctx, nil, problemLines(h.results.Device, rows), h.python, script, h.torch)
	h.results.PyTorch = keepTimes(output, rows, pyTorch)
	return err
}

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria/internal/timing/benchmark"
	"github.com/scoria-gpu/scoria/vk"
)

// harness runs the contestants.
type harness struct {
	models        []string
	torch, python string
	rounds        int

	folder  string // of the programs
	results comparison
	// ggmlDevice is ggml's name for the device.
	ggmlDevice string
}

func (h *harness) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&h.torch, "torch", "auto", "where PyTorch runs: cuda, cpu, off, or auto for cuda if it can")
	flags.StringVar(&h.python, "python", "python3", "a Python that has PyTorch")
	flags.IntVar(&h.rounds, "rounds", 2, "how often each contestant runs; its best time counts")
}

// prepare checks the flags, and finds the programs.
func (h *harness) prepare() error {
	if !slices.Contains([]string{"auto", "cuda", "cpu", "off"}, h.torch) || h.rounds < 1 {
		return errors.New("--torch takes auto, cuda, cpu or off, and --rounds at least 1")
	}
	self, err := os.Executable()
	h.folder = filepath.Dir(self)
	return err
}

// compare goes on if a contestant fails, and then returns both what it has and an error.
func (h *harness) compare(ctx context.Context, names []string) (comparison, error) {
	var failures []error
	for round := 1; round <= h.rounds && ctx.Err() == nil; round++ {
		say("round %d of %d", round, h.rounds)
		if len(names) > 0 || len(h.models) == 0 {
			rows, err := h.scoria(ctx, "", names...)
			if len(rows) == 0 {
				return h.results, err
			}
			failures = append(failures, err, h.ggml(ctx, rows), h.pytorch(ctx, rows))
		}
		for _, model := range h.models {
			rows, err := h.scoria(ctx, filepath.Base(model)+" ", "--model", model)
			if err == nil {
				err = h.llamaBench(ctx, model, rows)
			}
			failures = append(failures, err)
		}
	}
	return h.results, cmp.Or(ctx.Err(), errors.Join(failures...))
}

// scoria returns the rows of the cases that ran, whose names get a prefix.
func (h *harness) scoria(ctx context.Context, prefix string, args ...string) (rows []*row, err error) {
	say("scoria bench %s", strings.Join(args, " "))
	output, err := execute(ctx, nil, "", filepath.Join(h.folder, "scoria"), append([]string{"bench", "--json"}, args...)...)
	var report benchmark.Report
	if unreadable := json.Unmarshal(output, &report); unreadable != nil {
		return nil, cmp.Or(err, unreadable)
	}
	h.results.Device = report.Device
	for _, result := range report.Cases {
		if result.Name = prefix + result.Name; result.Error == "" {
			rows = append(rows, h.results.add(result))
		}
	}
	return rows, err
}

// ggmlEnvironment makes ggml see a software driver, which it otherwise passes over. There its default
// path is the scalar one, because with emulated cooperative matrices 2 a single case can take minutes.
func (h *harness) ggmlEnvironment(path ggmlPath) []string {
	const visible = "GGML_VK_VISIBLE_DEVICES"
	if h.results.Device.Type != vk.Software {
		return path.settings
	}
	settings := []string{visible + "=" + cmp.Or(os.Getenv(visible), "0"), noMatrices2}
	if !path.isKHR() {
		settings = append(settings, noMatrices)
	}
	return append(settings, path.settings...)
}

func (h *harness) llamaBench(ctx context.Context, model string, rows []*row) error {
	say("llama-bench %s", model)
	if err := h.runGGML(ctx, ggmlPath{}, nil); err != nil { // learns the device's name
		return err
	}
	prompt, generation := rows[0], rows[1]
	output, err := execute(ctx, h.ggmlEnvironment(ggmlPath{}), "", filepath.Join(h.folder, "llama-bench"),
		"-m", model, "-dev", h.ggmlDevice, "-ngl", "999", "-fa", "1", "-r", "3", "-o", "json",
		"-p", fmt.Sprint(prompt.Shape["tokens"]), "-n", fmt.Sprint(generation.Shape["tokens"]))
	if err != nil {
		return err
	}
	var tests []struct {
		Generated   int       `json:"n_gen"`
		Nanoseconds []float64 `json:"samples_ns"`
	}
	if err := json.Unmarshal(output, &tests); err != nil {
		return fmt.Errorf("the output of llama-bench: %w", err)
	}
	for _, test := range tests {
		timed := prompt
		if test.Generated > 0 {
			timed = generation
		}
		slices.Sort(test.Nanoseconds)
		timed.keep(ggml, test.Nanoseconds[len(test.Nanoseconds)/2]/1e9)
	}
	return nil
}

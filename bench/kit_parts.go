package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/bench/internal/randommodel"
	"github.com/scoria-gpu/scoria/internal/timing/benchmark"
	"github.com/scoria-gpu/scoria/ops"
	"github.com/scoria-gpu/scoria/vk"
)

// barredModels have the shapes of SmolLM2, Llama 3.2 and Llama 3.1.
var barredModels = []randommodel.Model{
	{Name: "135m-f16", Format: randommodel.F16, Layers: 30, Width: 576, Hidden: 1536, Heads: 9, KVHeads: 3, Vocabulary: 49152},
	{Name: "1b-q8_0", Format: randommodel.Q8, Layers: 16, Width: 2048, Hidden: 8192, Heads: 32, KVHeads: 8, Vocabulary: 128256},
	{Name: "8b-q4_0", Format: randommodel.Q4, Layers: 32, Width: 4096, Hidden: 14336, Heads: 32, KVHeads: 8, Vocabulary: 128256},
}

// softwareModel stands in for those on a software driver.
var softwareModel = randommodel.Model{Name: "tiny-q4_0", Format: randommodel.Q4, Layers: 2, Width: 128, Hidden: 256, Heads: 2, KVHeads: 1, Vocabulary: 512}

const doctorPart, suitePrefix = "doctor", "suite/"

// parts are in order of worth: whether it works at all, the bars, the suite, the tuning, and then the figures that have no bar.
func (k *kit) parts(ctx context.Context, device vk.Info) ([]part, error) {
	cases, err := benchmark.Select()
	if err != nil {
		return nil, err
	}
	suite, benchmarks, err := k.testParts(ctx)
	if err != nil {
		return nil, err
	}
	var barred, others []benchmark.Case
	var models, tuning []part
	for _, c := range cases {
		if len(gpuBars[c.Name]) > 0 {
			barred = append(barred, c)
		} else {
			others = append(others, c)
		}
		if len(c.Kernels(ops.Families())) > 0 {
			tuning = append(tuning, k.tunePart(c.Name))
		}
	}
	for _, m := range barredModels {
		models = append(models, k.modelPart(m))
	}
	if device.Type == vk.Software {
		models = []part{k.modelPart(softwareModel)}
	}
	return slices.Concat([]part{{doctorPart, k.doctor}}, k.compareParts("bars/", barred), models, suite, tuning, k.compareParts("compare/", others), benchmarks), nil
}

// doctor keeps the text and not the JSON, because that survives a crash.
func (k *kit) doctor(ctx context.Context, r *record) error {
	output, err := execute(ctx, nil, "", k.program("scoria"), "doctor")
	r.Output = string(output)
	return err
}

// compareParts has one for each family.
func (k *kit) compareParts(prefix string, cases []benchmark.Case) (all []part) {
	names := map[string][]string{}
	for _, c := range cases {
		if names[c.Family] = append(names[c.Family], c.Name); len(names[c.Family]) == 1 {
			all = append(all, part{prefix + c.Family, func(ctx context.Context, r *record) error { return k.compare(ctx, r, names[c.Family]) }})
		}
	}
	return all
}

func (k *kit) compare(ctx context.Context, r *record, cases []string, models ...string) error {
	h := k.harness
	h.models = models
	results, err := h.compare(ctx, cases)
	r.Rows, r.PyTorch = results.Rows, results.PyTorch
	return err
}

func modelFile(m randommodel.Model) string { return m.Name + ".gguf" }

func (k *kit) modelPart(m randommodel.Model) part {
	return part{"model/" + m.Name, func(ctx context.Context, r *record) error {
		file, err := os.Create(filepath.Join(k.root, modelFile(m)))
		if err != nil {
			return err
		}
		defer func() { _ = os.Remove(file.Name()) }()
		defer context.AfterFunc(ctx, func() { _ = file.Close() })() // which ends the writing
		if err := errors.Join(m.Write(file), file.Close()); err != nil {
			return err
		}
		return k.compare(ctx, r, nil, file.Name())
	}}
}

func (k *kit) tunePart(name string) part {
	return part{"tune/" + name, func(ctx context.Context, r *record) error {
		output, err := execute(ctx, nil, "", k.program("compare"), "tune", name)
		if err == nil {
			err = json.Unmarshal(output, &r.Tunings)
		}
		for _, t := range r.Tunings {
			if len(t.Rejected) > 0 {
				err = errors.Join(err, fmt.Errorf("the results of %s differ from those of %s", strings.Join(t.Rejected, ", "), t.Default.Kernel))
			}
		}
		return err
	}}
}

// tuneCases saves no choice, so that every other part meets the defaults.
func tuneCases(ctx context.Context, device *scoria.Device, names []string) (all []ops.Tuning, err error) {
	cases, err := benchmark.Select(names...)
	if err != nil {
		return nil, err
	}
	tuner := benchmark.NewTuner(device)
	for _, c := range cases {
		tunings, err := tuner.Tune(ctx, c, ops.Families())
		if err != nil {
			return nil, err
		}
		all = append(all, tunings...)
	}
	return all, nil
}

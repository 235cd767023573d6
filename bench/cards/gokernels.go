package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria"
	"github.com/scoria-gpu/scoria/internal/exec/compile"
	"github.com/scoria-gpu/scoria/internal/exec/record"
	"github.com/scoria-gpu/scoria/internal/kernel/golang"
	"github.com/scoria-gpu/scoria/internal/kernel/golang/abi"
	"github.com/scoria-gpu/scoria/internal/testing/goprograms"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/pipeline"
)

const (
	randomCase    = "go-random"
	randomKernels = 6
	// besideGLSL is a bar that is never listed as missed.
	besideGLSL = "beside-glsl"
)

// goCases compile kernels that are written in Go: those of the tests, random ones, and three beside their twins in GLSL.
func (o *options) goCases() []testCase {
	tests := filepath.Join(o.root, "tests", "internal", "gokernels")
	all := []testCase{modulesCase("go-tests", usersKernels, filepath.Join(tests, "*.spv")), modulesCase(randomCase, usersKernels, filepath.Join(o.random, "*.spv"))}
	for _, name := range []string{"saxpy", "product", "reduce"} {
		all = append(all, modulesCase("go-"+name, twins,
			filepath.Join(tests, "testdata", name+".spv"), filepath.Join(tests, "unchecked"+name+"_gen.spv"), filepath.Join(tests, name+"_gen.spv")))
	}
	return all
}

func (o *options) generateRandom(ctx context.Context) error {
	if err := goprograms.WriteModule(o.random, o.root, goprograms.Random(1, randomKernels)); err != nil {
		return err
	}
	files, _, err := golang.Generate(ctx, o.random, nil)
	for _, f := range files {
		err = errors.Join(err, os.WriteFile(f.Path, f.Contents, 0o666))
	}
	return err
}

func modulesCase(name string, c class, patterns ...string) testCase {
	return testCase{name: name, class: c, perform: func(ctx context.Context, device *scoria.Device) error {
		for _, pattern := range patterns {
			paths, _ := filepath.Glob(pattern) // none at all is a failure of the case
			for _, path := range paths {
				if err := runModule(ctx, device, path); err != nil {
					return err
				}
			}
		}
		return nil
	}}
}

// runModule gives a kernel zeroes for all its buffers and parameters.
func runModule(ctx context.Context, device *scoria.Device, path string) error {
	code, err := os.ReadFile(path)
	if err != nil || filepath.Base(path) == "doubles_gen.spv" && !device.Info().Features.Float64 {
		return err
	}
	return device.Do(ctx, func(r *pipeline.Recorder) {
		engine := (*record.Recorder)(r)
		k, err := engine.Engine().Compiler().LoadFromGo(compile.Shader{Name: filepath.Base(path), SPIRV: code})
		if r.Fail(err) {
			return
		}
		var views []memory.View
		for _, b := range k.Module().Bindings {
			buffer := memory.Placeholder(4096, memory.Activations, "input")
			r.Zero(buffer)
			views = append(append(views, make([]memory.View, int(b.Binding)-len(views))...), buffer)
		}
		engine.DispatchWords(k, record.SealedGrid(pipeline.Groups(1, 1, 1)).Open(), make([]uint32, abi.MostPushedWords), views...)
	})
}

// judgeTwins counts all the instructions of each kernel, as the driver does.
func judgeTwins(c card, ours side) []verdict {
	if c.name != "navi31" {
		return nil
	}
	instructionsOf := func(isMeant func(name string) bool) float64 {
		if i := slices.IndexFunc(ours, func(k counts) bool { return isMeant(k.Name) }); i >= 0 {
			return ours[i].Figures["Instructions"]
		}
		return 0 // which misses the bar
	}
	inGo, inGLSL := instructionsOf(func(name string) bool { return strings.HasPrefix(name, "unchecked") }), instructionsOf(func(name string) bool { return !strings.Contains(name, "_gen") })
	v := atMost(besideGLSL, inGo, inGLSL, 1.1)
	v.isMet, v.detail = v.isMet && inGo > 0, fmt.Sprint(v.detail, " instructions")
	return []verdict{v}
}

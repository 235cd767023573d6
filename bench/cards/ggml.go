package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
)

// switches hold ggml to the precision of a problem. Its sums are f32, which bench/peers/ggml.c asks for.
func (t testCase) switches() string {
	const (
		noInt8 = "GGML_VK_DISABLE_INTEGER_DOT_PRODUCT=1"
		noF16  = "GGML_VK_DISABLE_COOPMAT=1 GGML_VK_DISABLE_COOPMAT2=1 GGML_VK_DISABLE_F16=1"
	)
	switch p := t.peer; {
	case p.precision == toInt8:
		return "GGML_VK_FORCE_MMVQ=1"
	case p.precision == toF16 || p.first == "f16" || t.class == matVec: // its matrix × vector rounds nothing to f16
		return noInt8
	}
	return noInt8 + " " + noF16
}

// theirs returns ggml's kernels for each case that has a peer. It compiles those that are not in the cache.
func (o *options) theirs(ctx context.Context, c card, cases []testCase, scratch string) ([]outcome, error) {
	build, err := o.buildOfPeer(ctx, c)
	if err != nil {
		return nil, err
	}
	outcomes, paths, missing := make([]outcome, len(cases)), make([]string, len(cases)), map[string][]int{}
	for i, t := range cases {
		if t.peer.operation == "" {
			continue
		}
		paths[i] = filepath.Join(o.cache, fmt.Sprintf("%s-%.12x", c.name, sha256.Sum256([]byte(build+t.switches()+t.peer.line()))))
		if load(paths[i], &outcomes[i]) != nil {
			missing[t.switches()] = append(missing[t.switches()], i)
		}
	}
	for switches, indices := range missing {
		// The stubs of some cards run out of memory after many large problems, so a new process takes up the rest.
		for len(indices) > 0 {
			var problems []problem
			for _, i := range indices {
				problems = append(problems, cases[i].peer)
			}
			compiled, err := o.compilePeers(ctx, c, switches, problems, scratch)
			if err != nil && len(compiled) == 0 {
				return nil, fmt.Errorf("ggml: %w", err)
			}
			for n, result := range compiled {
				outcomes[indices[n]] = result
				if err := store(paths[indices[n]], result); err != nil {
					return nil, err
				}
			}
			indices = indices[len(compiled):]
		}
	}
	return outcomes, nil
}

// cacheFormat changes whenever a kernel is read or stored in another way.
const cacheFormat = "1"

// buildOfPeer tells apart the builds of ggml, Mesa and the layer, whose folders are named after their versions.
// It is also what installs the last two.
func (o *options) buildOfPeer(ctx context.Context, c card) (string, error) {
	cmd := o.onCard(ctx, c, os.TempDir(), "printenv", "VK_DRIVER_FILES", "VK_LAYER_PATH")
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	folders, err := cmd.Output()
	if err != nil {
		return "", explained(err, &complaints)
	}
	manifest, _, _ := strings.Cut(string(folders), "\n")
	driver, err := os.Stat(manifest) // unpacked with the time of its release
	if err != nil {
		return "", err
	}
	return fmt.Sprint(cacheFormat, o.ggml, string(folders), driver.ModTime().Unix()), nil
}

// compilePeers hands ggml one problem at a time, to see what each binds.
func (o *options) compilePeers(ctx context.Context, c card, switches string, problems []problem, scratch string) (all []outcome, err error) {
	log := newLayerLog(c, filepath.Join(scratch, "ggml"))
	cmd := o.onCard(ctx, c, log.folder, o.ggml, "")
	cmd.Env = append(append(cmd.Env, "GGML_VK_DEBUG_MARKERS=1"), strings.Fields(switches)...)
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	questions, inErr := cmd.StdinPipe()
	answers, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	defer func() { err = explained(errors.Join(err, questions.Close(), cmd.Wait()), &complaints) }()
	lines := bufio.NewScanner(answers)
	ask := func(p problem) ([]kernel, error) {
		if _, err := fmt.Fprintln(questions, p.line()); err != nil {
			return nil, err
		}
		for lines.Scan() {
			if lines.Text() == "case done" {
				return log.bound()
			}
		}
		return nil, fmt.Errorf("it did not finish %q", p.line())
	}
	for _, p := range problems {
		kernels, err := ask(p)
		// ggml refuses tensors that are larger than the card can bind. Fewer rows or images take the same kernel.
		axis, least := "n", 8192
		if p.operation == "conv_2d" {
			axis, least = "batch", 8
		}
		for p.shape = maps.Clone(p.shape); err == nil && len(kernels) == 0 && p.shape[axis] >= least; kernels, err = ask(p) {
			p.shape[axis] /= 2
		}
		if err != nil {
			return all, err
		}
		all = append(all, outcome{Kernels: kernels})
	}
	return all, nil
}

func load(path string, into *outcome) error {
	stored, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	reader, err := gzip.NewReader(bytes.NewReader(stored))
	if err != nil {
		return err
	}
	return gob.NewDecoder(reader).Decode(into)
}

// store shows other processes the whole file or none.
func store(path string, o outcome) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "partial")
	if err != nil {
		return err
	}
	writer, _ := gzip.NewWriterLevel(file, gzip.BestSpeed) // the level is valid
	if err := errors.Join(gob.NewEncoder(writer).Encode(o), writer.Close(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}

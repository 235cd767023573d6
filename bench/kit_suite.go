package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// hangTime is how long a test may print nothing, where each subtest prints its start.
const hangTime = 3 * time.Minute

// testProgram is the compiled tests of one package.
type testProgram struct {
	path, folder string
	environment  []string
	patience     time.Duration
}

// testParts has a part for the tests of each package that the kit lists, and one for each benchmark.
func (k *kit) testParts(ctx context.Context) (suite, benchmarks []part, err error) {
	packages, err := os.ReadFile(filepath.Join(k.root, "packages"))
	if err != nil {
		return nil, nil, err
	}
	for _, name := range strings.Fields(string(packages)) {
		p := testProgram{filepath.Join(k.root, "tests", name, "test"), filepath.Join(k.root, "source", name), []string{
			"VK_LAYER_PATH=" + filepath.Join(k.root, "lib"), "VK_LAYER_VALIDATE_SYNC=1", "VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC=1",
			"SCORIA_TEST_DRIVER=system", "SCORIA_CACHE_DIR=" + filepath.Join(k.root, "test-cache"),
		}, hangTime}
		listing, err := p.command(ctx, "-test.list=.").Output()
		if err != nil {
			return nil, nil, fmt.Errorf("listing the tests of %s: %w", name, err)
		}
		var tests []string
		for _, function := range strings.Fields(string(listing)) {
			if strings.HasPrefix(function, "Benchmark") {
				benchmarks = append(benchmarks, part{"benchmark/" + name + "/" + function, p.benchmark(function)})
			} else {
				tests = append(tests, function)
			}
		}
		if name == "." {
			name = "scoria"
		}
		suite = append(suite, part{suitePrefix + name, func(ctx context.Context, r *record) error { return p.test(ctx, r, tests) }})
	}
	return suite, benchmarks, nil
}

func (p testProgram) command(ctx context.Context, args ...string) *exec.Cmd {
	command := child(ctx, p.environment, p.path, args...)
	command.Dir = p.folder
	return command
}

func (p testProgram) benchmark(name string) func(context.Context, *record) error {
	return func(ctx context.Context, r *record) error {
		command := p.command(ctx, "-test.run=^$", "-test.bench=^"+name+"$")
		command.Env = append(command.Env, "SCORIA_TEST_VALIDATION=off")
		output, err := command.CombinedOutput()
		r.Output = excerpt(string(output))
		return err
	}
}

// test runs those of the tests that the record lacks. One that crashes or hangs fails, and a new process takes the rest.
func (p testProgram) test(ctx context.Context, r *record, tests []string) error {
	r.Unvalidated = r.Unvalidated || os.Getenv("SCORIA_TEST_VALIDATION") == "off"
	for {
		left := slices.DeleteFunc(slices.Clone(tests), func(name string) bool { return r.Tests[name] != "" })
		if len(left) == 0 {
			break
		}
		known, failures := len(r.Tests), len(r.FailedTests)
		output, err := p.runUntilSilent(ctx, left)
		unfinished, tail := r.noteTests(output, left)
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("%s: %w", cmp.Or(unfinished, "between tests"), ctx.Err())
		case unfinished != "":
			r.noteTest(unfinished, failed, fmt.Sprintf("%s\nthe test did not finish: %v", tail, err))
		case len(r.Tests) == known || err != nil && len(r.FailedTests) == failures:
			return fmt.Errorf("outside any test: %w: %s", cmp.Or(err, errors.New("tests did not run")), excerpt(tail))
		}
	}
	if len(r.FailedTests) > 0 {
		return fmt.Errorf("%d of %d tests failed", len(r.FailedTests), len(tests))
	}
	return nil
}

// watchedOutput restarts a timer at each write.
type watchedOutput struct {
	text     bytes.Buffer
	timer    *time.Timer
	patience time.Duration
}

func (w *watchedOutput) Write(text []byte) (int, error) {
	w.timer.Reset(w.patience)
	return w.text.Write(text)
}

func (p testProgram) runUntilSilent(ctx context.Context, tests []string) (string, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	output := &watchedOutput{patience: p.patience}
	output.timer = time.AfterFunc(p.patience, func() { cancel(fmt.Errorf("it printed nothing for %v", p.patience)) })
	defer output.timer.Stop()
	command := p.command(ctx, "-test.v", "-test.run=^("+strings.Join(tests, "|")+")$")
	command.Stdout, command.Stderr = output, output
	err := command.Run()
	return output.text.String(), cmp.Or(context.Cause(ctx), err)
}

var (
	testStarts = regexp.MustCompile(`^=== (?:RUN|CONT|NAME|PAUSE) +([^/\s]*)`)
	testEnds   = regexp.MustCompile(`^( *)--- (PASS|FAIL|SKIP): (\S+)`)
	testStatus = map[string]status{"PASS": passed, "FAIL": failed, "SKIP": skipped}
)

// noteTests reads the output of -test.v. It returns the test that was running at its end, if any, and what that printed.
func (r *record) noteTests(output string, tests []string) (unfinished, tail string) {
	var current, lastFailure string
	printed := map[string][]string{}
	for line := range strings.Lines(output) {
		if start := testStarts.FindStringSubmatch(line); start != nil {
			if slices.Contains(tests, start[1]) {
				current, lastFailure = start[1], ""
			}
			continue
		}
		end := testEnds.FindStringSubmatch(line)
		switch {
		case end != nil && end[1] == "" && slices.Contains(tests, end[3]):
			r.noteTest(end[3], testStatus[end[2]], "")
			if current, lastFailure = "", ""; end[2] == "FAIL" {
				lastFailure = end[3] // its failed subtests come after, and so does its panic
			}
		case end == nil || end[2] == "FAIL":
			owner := cmp.Or(current, lastFailure)
			printed[owner] = append(printed[owner], line)
		}
	}
	for _, name := range tests {
		if r.Tests[name] == failed {
			r.noteTest(name, failed, strings.Join(printed[name], ""))
		}
	}
	return current, strings.Join(printed[current], "")
}

func (r *record) noteTest(name string, s status, printed string) {
	if r.Tests == nil {
		r.Tests = map[string]status{}
	}
	if r.Tests[name] = s; s == failed {
		if r.FailedTests == nil {
			r.FailedTests = map[string]string{}
		}
		r.FailedTests[name] = excerpt(printed)
	}
}

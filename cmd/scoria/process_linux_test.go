package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/scoria-gpu/scoria/internal/testing/share"
)

// asCommand makes the test binary the command. Its value is the size at which every file finds the disk full.
const asCommand = "SCORIA_TEST_AS_COMMAND"

func init() {
	if room, ok := os.LookupEnv(asCommand); ok {
		useMadeUpCeilings()
		if bytes, err := strconv.ParseUint(room, 10, 64); err == nil {
			if err := unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: bytes}); err != nil {
				panic(err)
			}
		}
		main()
	}
}

// process runs main with outputs that are there already.
type process struct {
	*exec.Cmd
	t       *testing.T
	folder  string
	outputs []string
	stderr  bytes.Buffer
}

// newProcess takes each word that starts with @ for the name of an output.
func newProcess(t *testing.T, line string) *process {
	share.To(t, share.Lavapipe)
	p, args := &process{t: t, folder: t.TempDir()}, strings.Fields(line)
	for i, arg := range args {
		if name, isOutput := strings.CutPrefix(arg, "@"); isOutput {
			args[i] = filepath.Join(p.folder, name)
			p.outputs = append(p.outputs, args[i])
			require.NoError(t, os.WriteFile(args[i], []byte("old"), 0o644))
		}
	}
	p.Cmd = exec.CommandContext(t.Context(), os.Args[0], args...)
	p.Env, p.Stdin, p.Stderr = append(os.Environ(), asCommand+"="), strings.NewReader("a text\n"), &p.stderr
	return p
}

func (p *process) files() []string {
	names, err := filepath.Glob(filepath.Join(p.folder, "*"))
	require.NoError(p.t, err)
	return names
}

func (p *process) awaitTemporaries(n int) {
	require.Eventually(p.t, func() bool { return len(p.files()) >= len(p.outputs)+n }, time.Minute, time.Millisecond)
}

// assertFails waits for the process, and checks that it changed nothing.
func (p *process) assertFails(status int, message string) {
	p.t.Helper()
	_ = p.Wait()
	assert.Equal(p.t, status, p.ProcessState.ExitCode(), "%v: %s", p.Args[1:], &p.stderr)
	assert.Contains(p.t, p.stderr.String(), message)
	assert.ElementsMatch(p.t, p.outputs, p.files())
	for _, path := range p.outputs {
		if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
			assert.Equal(p.t, "old", contents(p.t, path), path)
		}
	}
}

// replaceOutput puts something other than a file in the place of the last output.
func (p *process) replaceOutput(create func(path string) error) {
	path := p.outputs[len(p.outputs)-1]
	require.NoError(p.t, os.Remove(path))
	require.NoError(p.t, create(path))
}

func TestASignalKeepsTheOldOutputs(t *testing.T) {
	for sent, line := range map[syscall.Signal]string{
		syscall.SIGINT:  "kmeans " + digits + " -k 1000 --labels @l.npy --centroids @c.csv --trace @t.json",
		syscall.SIGTERM: "knn " + digits + " " + digits + " -k 1000 --indices @i.csv --distances @d.npy --trace @t.json",
		syscall.SIGHUP:  "embed --model " + tinyEncoder + " --out @v.npy --trace @t.json",
	} {
		if sent == syscall.SIGHUP && signal.Ignored(sent) {
			sent = syscall.SIGTERM
		}
		p := newProcess(t, line)
		p.Stdin = strings.NewReader(strings.Repeat("a text\n", 100_000))
		require.NoError(t, p.Start())
		p.awaitTemporaries(len(p.outputs))
		require.NoError(t, p.Process.Signal(sent))
		p.assertFails(128+int(sent), "")
	}
}

// Nothing reads the FIFO, so the command never returns from opening it.
func TestAStuckCommandStillCleansUp(t *testing.T) {
	for _, signals := range [][]os.Signal{{syscall.SIGINT}, {syscall.SIGINT, syscall.SIGTERM}} {
		p := newProcess(t, "kmeans "+digits+" -k 2 --labels @l.npy --centroids @c.csv")
		p.replaceOutput(func(path string) error { return unix.Mkfifo(path, 0o600) })
		require.NoError(t, p.Start())
		p.awaitTemporaries(1)
		for _, sent := range signals {
			require.NoError(t, p.Process.Signal(sent))
		}
		_ = p.Wait()
		assert.Contains(t, []int{130, 143}[:len(signals)], p.ProcessState.ExitCode())
		p.assertFails(p.ProcessState.ExitCode(), "")
	}
}

func TestAFullDiskKeepsTheOldOutputs(t *testing.T) {
	small := file(t, "small.csv", "1.5,2\n3,4\n")
	for _, line := range []string{
		"kmeans " + small + " -k 2 --labels @l.csv --centroids @c.npy",
		"kmeans " + small + " -k 2 --labels @l.npy",
		"knn " + small + " " + small + " -k 1 --indices @i.csv --distances @d.npy",
		"knn " + small + " " + small + " -k 1 --indices @i.csv --trace @t.json",
		"embed --model " + tinyEncoder + " --out @v.npy",
	} {
		// There is room for all but the last output.
		p := newProcess(t, line)
		p.replaceOutput(func(path string) error { return os.Symlink("/dev/full", path) })
		require.NoError(t, p.Start())
		p.assertFails(1, p.outputs[len(p.outputs)-1]+": cannot write: no space left on device")
	}
}

// The limit binds the driver's files too, so this takes a command that compiles nothing.
func TestADiskThatFillsHalfWayKeepsTheOldOutput(t *testing.T) {
	p := newProcess(t, "advise --ops 1 --tensor-size 1 --peak-memory 1MiB --intensity 1 --plot @p.svg")
	p.Env = append(p.Env, asCommand+"=100", "MESA_SHADER_CACHE_DISABLE=true")
	require.NoError(t, p.Start())
	p.assertFails(1, "p.svg: cannot write: file too large")
}

func TestAClosedStandardOutputLeavesNoTemporary(t *testing.T) {
	p := newProcess(t, "embed --model "+tinyEncoder+" --trace @t.json")
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, reader.Close())
	p.Stdout = writer
	require.NoError(t, p.Start())
	require.NoError(t, writer.Close())
	p.assertFails(141, "")
	assert.NotContains(t, p.stderr.String(), "broken pipe")
}

func TestAFailureAfterTheWorkKeepsTheOldOutputs(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	require.NoError(t, err)
	defer func() { assert.NoError(t, full.Close()) }()
	for _, strategy := range []string{"adaptive", "all"} {
		p := newProcess(t, "kmeans "+file(t, "small.csv", "1.5,2\n3,4\n")+" -k 2 --labels @l.csv --strategy "+strategy)
		p.Stdout = full
		require.NoError(t, p.Start())
		p.assertFails(1, "no space left on device")
	}
}

func TestAnOutputDoesNotReplaceStandardOutput(t *testing.T) {
	p := newProcess(t, "kmeans "+digits+" -k 2 --labels @l.csv --trace /dev/stdout")
	log := file(t, "log.txt", "old")
	out, err := os.OpenFile(log, os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	p.Stdout = out
	require.NoError(t, errors.Join(p.Start(), out.Close()))
	p.assertFails(1, "goes to the same file")
	assert.Equal(t, "old", contents(t, log))
}

func TestAFullStandardOutputIsAnError(t *testing.T) {
	withMadeUpCeilings(t)
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	require.NoError(t, err)
	defer func() { assert.NoError(t, full.Close()) }()
	small := file(t, "small.csv", "1.5,2\n3,4\n")
	for _, line := range []string{
		"--help", "--version", "kmeans --help", "version", "devices", "devices --json", "bench --list", "completion bash",
		"kmeans " + small + " -k 1", "advise --profile " + file(t, "profile.json", profileJSON),
	} {
		assert.Equal(t, 1, run(t.Context(), strings.Fields(line), full, io.Discard), line)
	}
}

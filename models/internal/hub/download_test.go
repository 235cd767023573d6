package hub

import (
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const half = 100_000

func sendHalf(w http.ResponseWriter, _ *http.Request, content string) {
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	_, _ = io.WriteString(w, content[:half])
	w.(http.Flusher).Flush()
}

func sendHalfAndStall(w http.ResponseWriter, r *http.Request, content string) {
	sendHalf(w, r, content)
	<-r.Context().Done()
}

func assertNothingPublished(t *testing.T, h *fakeHub) {
	assert.NoFileExists(t, h.path("blobs", weightsHash))
	assert.NoFileExists(t, h.path("snapshots", commit, "model.safetensors"))
	assert.NoFileExists(t, h.path("refs", "main"))
}

func TestBrokenDownloadContinues(t *testing.T) {
	for start, serve := range map[int64]func(http.ResponseWriter, *http.Request, string){
		half: serveContent,
		0:    func(w http.ResponseWriter, _ *http.Request, content string) { _, _ = io.WriteString(w, content) }, // ignores Range
	} {
		h := startHub(t, modelFolder())
		h.serveLarge = sendHalf
		assertFails(t, model, "downloading model.safetensors: stopped after 100000 of 200000 bytes")
		assertNothingPublished(t, h)

		h.take("")
		h.serveLarge = serve
		var reports [][2]int64
		folder, err := Resolve(t.Context(), model, Options{Progress: func(file string, done, total int64) {
			assert.Equal(t, "model.safetensors", file)
			reports = append(reports, [2]int64{done, total})
		}})
		require.NoError(t, err)
		assert.Equal(t, modelFolder(), readTree(t, folder))
		assert.Equal(t, []string{"storage model.safetensors bytes=100000-"}, h.take("storage"))
		assert.Equal(t, [2]int64{start, 2 * half}, reports[0])
		assert.Equal(t, [2]int64{2 * half, 2 * half}, reports[len(reports)-1])
	}
}

func TestWrongContentIsDropped(t *testing.T) {
	h := startHub(t, modelFolder())
	h.serveLarge = func(w http.ResponseWriter, r *http.Request, content string) {
		serveContent(w, r, strings.Replace(content, "7", "8", 1))
	}
	assertFails(t, model, "does not match its checksum")
	assertNothingPublished(t, h)
	h.serveLarge = serveContent
	assert.Equal(t, modelFolder(), readTree(t, mustResolve(t, model)))
}

func TestCancel(t *testing.T) {
	h := startHub(t, modelFolder())
	h.serveLarge = sendHalfAndStall
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Resolve(ctx, model, Options{Progress: func(_ string, done, _ int64) {
		if done == half {
			cancel()
		}
	}})
	assert.ErrorIs(t, err, context.Canceled)
	assertNothingPublished(t, h)
}

func TestSilentHub(t *testing.T) {
	startHub(t, modelFolder()).serveLarge = sendHalfAndStall
	t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.05")
	assertFails(t, model, "the hub sent nothing for 50ms")
	t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "soon")
	assertFails(t, model, `HF_HUB_DOWNLOAD_TIMEOUT is "soon"`)
}

func TestWaitsForTheLockOfHuggingfaceHub(t *testing.T) {
	h := startHub(t, map[string]string{"a.gguf": weights})
	locks := filepath.Join(h.cache, ".locks", "models--owner--tiny")
	require.NoError(t, os.MkdirAll(locks, 0o777))
	lock := flock.New(filepath.Join(locks, weightsHash+".lock"))
	require.NoError(t, lock.Lock())
	ctx, cancel := context.WithTimeout(t.Context(), 5*lockPollInterval)
	defer cancel()
	_, err := Resolve(ctx, model+"/a.gguf", Options{})
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	require.NoError(t, lock.Unlock())
	mustResolve(t, model+"/a.gguf")
}

func TestProcessesShareOneDownload(t *testing.T) {
	const childVariable, processes = "SCORIA_TEST_HUB_CHILD", 3
	if os.Getenv(childVariable) != "" {
		assert.Equal(t, modelFolder(), readTree(t, mustResolve(t, model)))
		return
	}
	h := startHub(t, modelFolder())
	// The weights are held back until every process has found them missing.
	h.serveLarge = func(w http.ResponseWriter, r *http.Request, content string) {
		assert.Eventually(t, func() bool {
			h.mutex.Lock()
			defer h.mutex.Unlock()
			return strings.Count(strings.Join(h.requests, "\n"), "HEAD /"+model+"/resolve/"+commit+"/model.safetensors") == processes
		}, time.Minute, time.Millisecond)
		serveContent(w, r, content)
	}
	var children sync.WaitGroup
	for range processes {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), childVariable+"=1")
		children.Go(func() {
			output, err := child.CombinedOutput()
			assert.NoError(t, err, "%s", output)
		})
	}
	children.Wait()
	assert.Len(t, h.take("storage"), 1)
}

package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/testing/share"
	"github.com/scoria-gpu/scoria/internal/testing/soak"
	"github.com/scoria-gpu/scoria/memory"
	"github.com/scoria-gpu/scoria/models"
	"github.com/scoria-gpu/scoria/pipeline"
	"github.com/scoria-gpu/scoria/scoriatest"
)

func TestConcurrentRequestsGetTheirOwnVectors(t *testing.T) {
	device := scoriatest.Open(t)
	encoder, err := models.OpenEncoder(t.Context(), device, "../../models/testdata/encoder/bert", models.EncoderOptions{
		Options: models.Options{Preparation: pipeline.Startup}, Buckets: []models.Bucket{{Texts: 2, Tokens: 16}},
	})
	require.NoError(t, err)
	defer func() { assert.NoError(t, encoder.Close()) }()
	server := httptest.NewServer(handler(encoder))
	defer server.Close()
	post := func(body string) (status int, vectors [][]float32) {
		response, err := server.Client().Post(server.URL+"/embed", "application/json", strings.NewReader(body))
		if !assert.NoError(t, err) {
			return 0, nil
		}
		var reply struct{ Embeddings [][]float32 }
		if response.StatusCode == http.StatusOK {
			assert.NoError(t, json.NewDecoder(response.Body).Decode(&reply))
		}
		assert.NoError(t, response.Body.Close())
		return response.StatusCode, reply.Embeddings
	}

	var texts []string
	for i := range 16 {
		texts = append(texts, "the ferry"+strings.Repeat(" a", i/2)+strings.Repeat(".", i%2))
	}
	want, err := encoder.Embed(t.Context(), texts)
	require.NoError(t, err)
	var group sync.WaitGroup
	for i := range len(texts) - 1 {
		require.NotEqual(t, want[i], want[i+1])
		group.Go(func() {
			_, got := post(fmt.Sprintf(`{"texts": [%q, %q]}`, texts[i], texts[i+1]))
			if assert.Len(t, got, 2) {
				assert.InDeltaSlice(t, want[i], got[0], 1e-6)
				assert.InDeltaSlice(t, want[i+1], got[1], 1e-6)
			}
		})
	}
	group.Wait()
	assert.EqualValues(t, 8+15, encoder.Counters().Replayed, "every batch is a replay")

	t.Run("ten times the requests take ten times the work, and no more memory", func(t *testing.T) {
		serve := func(requests int) (allocations uint64, heap int64) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for i := range requests {
				_, got := post(fmt.Sprintf(`{"texts": ["ferry %d"]}`, i))
				require.Len(t, got, 1)
			}
			runtime.GC()
			runtime.GC() // which empties the pools
			runtime.ReadMemStats(&after)
			return after.Mallocs - before.Mallocs, int64(after.HeapAlloc)
		}
		requests := soak.Pick(2, 200)
		usual, heapBefore := serve(requests)
		before := device.Memory().Stats()
		tenfold, heap := serve(10 * requests)
		after := device.Memory().Stats()
		t.Logf("%d and %d allocations; the heap grew by %d bytes", usual, tenfold, heap-heapBefore)
		assert.LessOrEqual(t, tenfold, 12*usual)
		assert.Less(t, heap-heapBefore, int64(64<<10))
		assert.Equal(t, []int64{before.PinnedBytes, before.ReservedBytes}, []int64{after.PinnedBytes, after.ReservedBytes})
	})

	for _, body := range []string{
		`{"texts": [`, `{"text": "a"}`, `{"texts": [` + strings.Repeat(`"a",`, mostTexts) + `"a"]}`, `{"texts": ["` + strings.Repeat("a", mostBytes) + `"]}`,
	} {
		status, _ := post(body)
		assert.Equal(t, http.StatusBadRequest, status, "%.20s", body)
	}
}

// expvar takes a name only once in a process, so the real server runs in one of its own.
func TestMain(m *testing.M) {
	if os.Getenv("EMBEDSERVER_TEST_CHILD") == "" {
		os.Exit(m.Run())
	}
	main()
}

func TestTheServerLogsAndPublishesItsFigures(t *testing.T) {
	share.To(t, share.LavapipeConda)
	child := exec.CommandContext(t.Context(), os.Args[0], "-model", "../../models/testdata/encoder/bert", "-port", "0")
	child.Env = append(os.Environ(), "EMBEDSERVER_TEST_CHILD=1")
	stderr, err := child.StderrPipe()
	require.NoError(t, errors.Join(err, child.Start()))
	defer func() { _, _ = child.Process.Kill(), child.Wait() }()
	var logged, address string
	for lines := bufio.NewScanner(stderr); address == "" && lines.Scan(); {
		logged += lines.Text() + "\n"
		_, address, _ = strings.Cut(lines.Text(), "listening on ")
	}
	require.NotEmpty(t, address, logged)
	assert.Contains(t, logged, "INFO compiled kernel=")

	type figures struct {
		Memory memory.Stats   `json:"scoria_memory"`
		Runs   pipeline.Stats `json:"scoria_runs"`
	}
	read := func() (f figures) {
		response, err := http.Get("http://" + address + "/debug/vars")
		require.NoError(t, err)
		require.NoError(t, errors.Join(json.NewDecoder(response.Body).Decode(&f), response.Body.Close()))
		return f
	}
	before := read()
	response, err := http.Post("http://"+address+"/embed", "application/json", strings.NewReader(`{"texts": ["the ferry"]}`))
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusOK, response.StatusCode)
	after := read()
	assert.Equal(t, pipeline.Stats{Finished: before.Runs.Finished + 1, Queued: after.Runs.Queued, Submissions: before.Runs.Submissions + 1}, after.Runs)
	assert.Greater(t, after.Memory.Hits, before.Memory.Hits)
	assert.Positive(t, after.Memory.SizeByUsage[memory.Weights])
}

package hub

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var realPause = pause

// failFirst answers the first requests to the hub with some statuses. 0 drops the connection.
func (h *fakeHub) failFirst(method, retryAfter string, statuses ...int) {
	h.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		h.mutex.Lock()
		defer h.mutex.Unlock()
		if len(statuses) == 0 || r.Method != method {
			return false
		}
		status := statuses[0]
		if statuses = statuses[1:]; status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
		return true
	}
}

func TestPassingFailuresAreTriedAgain(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		method, retryAfter string
		statuses           []int
		pauses             []time.Duration
		failure            string
	}{
		{"GET", "", []int{0, 500, 502, 503, 504}, []time.Duration{s / 2, s, 2 * s, 4 * s, 8 * s}, ""},
		{"HEAD", "3", []int{429, 429, 408, 429}, []time.Duration{3 * s, 3 * s, 3 * s, 4 * s}, ""},
		{"GET", "Mon, 01 Jan 2001 00:00:00 GMT", []int{503}, []time.Duration{s / 2}, ""},
		{"GET", "", []int{503, 503, 503, 503, 503, 503}, []time.Duration{s / 2, s, 2 * s, 4 * s, 8 * s}, "503 Service Unavailable (tried 6 times)"},
		{"GET", "3600", []int{429}, nil, "asks to wait for 1h0m0s"},
		{"GET", "Fri, 01 Jan 2100 00:00:00 GMT", []int{429}, nil, "asks to wait for"},
		{"GET", "", []int{404}, nil, "404 Not Found"},
	} {
		h := startHub(t, modelFolder())
		h.failFirst(c.method, c.retryAfter, c.statuses...)
		if c.failure == "" {
			assert.Equal(t, modelFolder(), readTree(t, mustResolve(t, model)))
		} else {
			assertFails(t, model, c.failure)
		}
		assert.Equal(t, c.pauses, h.pauses, c.statuses)
	}
}

func TestACutBodyIsResumed(t *testing.T) {
	const piece = 20_000 // more pieces than retries
	for _, statesLength := range []bool{true, false} {
		h := startHub(t, modelFolder())
		h.serveLarge = func(w http.ResponseWriter, r *http.Request, content string) {
			start, _ := strconv.Atoi(strings.Trim(r.Header.Get("Range"), "bytes=-"))
			if statesLength {
				w.Header().Set("Content-Length", strconv.Itoa(len(content)-start))
			}
			w.WriteHeader(http.StatusPartialContent)
			_, _ = io.WriteString(w, content[start:start+piece])
		}
		assert.Equal(t, modelFolder(), readTree(t, mustResolve(t, model)))
		assert.Len(t, h.take("storage"), len(weights)/piece)
	}
}

func TestAPauseEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, realPause(ctx, time.Hour), context.Canceled)
}

func TestNobodyWaitsForAHubThatCannotBeReached(t *testing.T) {
	h := startHub(t, modelFolder())
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	t.Setenv("HF_ENDPOINT", untrusted.URL)
	assertFails(t, model, "certificate")
	untrusted.Close()
	assertFails(t, model, "dial")
	t.Setenv("HF_ENDPOINT", "no-scheme")
	assertFails(t, model, "does not start with https://")
	require.Empty(t, h.pauses)
}

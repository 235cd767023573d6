package hub

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const (
	model     = "owner/tiny"
	commit    = "0123456789abcdef0123456789abcdef01234567"
	testToken = "not-a-real-token"
)

var weights = strings.Repeat("0123456789", 20_000)

// fakeHub serves one repository as the hub does: small files itself, and large ones by a redirect to a second server.
type fakeHub struct {
	files  map[string]string
	commit string
	cache  string
	// serveLarge may be replaced before a call to Resolve.
	serveLarge func(w http.ResponseWriter, r *http.Request, content string)
	// intercept, if set, sees each request to the hub first, and says whether it has answered.
	intercept func(w http.ResponseWriter, r *http.Request) bool
	isPublic  bool
	pauses    []time.Duration

	mutex    sync.Mutex
	requests []string
}

func serveContent(w http.ResponseWriter, r *http.Request, content string) {
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
}

func modelFolder() map[string]string {
	return map[string]string{"config.json": "{}", "tokenizer.json": "tokens", "model.safetensors": weights}
}

// startHub points the environment at a new hub and an empty cache.
func startHub(t *testing.T, files map[string]string) *fakeHub {
	home := t.TempDir()
	h := &fakeHub{files: files, commit: commit, cache: filepath.Join(home, "hub"), serveLarge: serveContent}
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"), "the token must stay with the hub")
		h.record(strings.TrimSpace("storage " + r.URL.Query().Get("name") + " " + r.Header.Get("Range")))
		h.serveLarge(w, r, h.files[r.URL.Query().Get("name")])
	}))
	t.Cleanup(storage.Close)

	routes := http.NewServeMux()
	routes.HandleFunc("GET /api/models/"+model+"/revision/{revision}", h.list)
	routes.HandleFunc("GET /"+model+"/resolve/{commit}/{name...}", func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("name")
		content := h.files[name]
		assert.Equal(t, h.commit, r.PathValue("commit"))
		if len(content) < len(weights) {
			w.Header().Set("Etag", fmt.Sprintf(`W/"%x"`, sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content))))
			serveContent(w, r, content)
			return
		}
		w.Header().Set("X-Linked-Etag", fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(content))))
		w.Header().Set("X-Linked-Size", strconv.Itoa(len(content)))
		http.Redirect(w, r, storage.URL+"?name="+url.QueryEscape(name), http.StatusFound)
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.record(r.Method + " " + r.URL.Path)
		if h.intercept != nil && h.intercept(w, r) {
			return
		}
		if token := r.Header.Get("Authorization"); token != "Bearer "+testToken && (token != "" || !h.isPublic) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		routes.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)

	for name, value := range map[string]string{
		"HF_HOME": home, "HF_ENDPOINT": server.URL + "/", "HF_TOKEN": testToken,
		"HF_HUB_CACHE": "", "HF_HUB_OFFLINE": "", "HF_HUB_DOWNLOAD_TIMEOUT": "",
		"HUGGINGFACE_HUB_CACHE": "", "TRANSFORMERS_OFFLINE": "", "HF_TOKEN_PATH": "", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "",
	} {
		t.Setenv(name, value)
	}
	pause = func(_ context.Context, length time.Duration) error {
		h.pauses = append(h.pauses, length)
		return nil
	}
	t.Cleanup(func() { pause = realPause })
	return h
}

func (h *fakeHub) list(w http.ResponseWriter, r *http.Request) {
	if !slices.Contains([]string{"main", "refs/pr/1", h.commit}, r.PathValue("revision")) {
		w.Header().Set("X-Error-Code", "RevisionNotFound")
		w.WriteHeader(http.StatusNotFound)
		return
	}
	var siblings []map[string]string
	for name := range h.files {
		siblings = append(siblings, map[string]string{"rfilename": name})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"sha": h.commit, "siblings": siblings})
}

func (h *fakeHub) record(request string) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.requests = append(h.requests, request)
}

// take returns the requests with a prefix since the last call.
func (h *fakeHub) take(prefix string) []string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	requests := slices.DeleteFunc(h.requests, func(r string) bool { return !strings.HasPrefix(r, prefix) })
	h.requests = nil
	return requests
}

func (h *fakeHub) path(parts ...string) string {
	return filepath.Join(h.cache, "models--owner--tiny", filepath.Join(parts...))
}

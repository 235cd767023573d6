package hub

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var weightsHash = fmt.Sprintf("%x", sha256.Sum256([]byte(weights)))

func mustResolve(t *testing.T, name string) string {
	t.Helper()
	path, err := Resolve(t.Context(), name, Options{Use: Sentences})
	require.NoError(t, err)
	return path
}

func assertFails(t *testing.T, name, want string) {
	t.Helper()
	_, err := Resolve(t.Context(), name, Options{Use: Sentences})
	assert.ErrorContains(t, err, want)
}

func readTree(t *testing.T, folder string) map[string]string {
	tree := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(folder, name))
		tree[name] = string(content)
		return err
	}))
	return tree
}

func TestDownloadsOnceWhatIsNeeded(t *testing.T) {
	for name, needed := range map[string]map[string]string{
		"plain": modelFolder(),
		"sharded sentence model": {
			"config.json": "{}", "vocab.txt": "words", "tokenizer_config.json": "{}", "sentence_roberta_config.json": "",
			"special_tokens_map.json": "{}", "2_Dense/config.json": "", "2_Dense/model.safetensors": "dense",
			"modules.json":                 `[{"path":"1_Pooling","type":"sentence_transformers.models.Pooling"},{"path":"2_Dense","type":"a.Dense"},{"path":"3_Normalize"}]`,
			"1_Pooling/config.json":        "mean",
			"model.safetensors.index.json": `{"weight_map":{"a":"1.safetensors","b":"2.safetensors","c":"1.safetensors"}}`,
			"1.safetensors":                weights + "1", "2.safetensors": weights + "2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{"README.md": "", "pytorch_model.bin": "", "onnx/config.json": "", "vocab.txt": "", "other.safetensors": ""}
			maps.Copy(files, needed)
			h := startHub(t, files)
			folder := mustResolve(t, model)
			assert.Equal(t, needed, readTree(t, folder))
			h.take("")
			assert.Equal(t, folder, mustResolve(t, model))
			assert.Empty(t, h.take(""))
		})
	}
}

func TestCacheLayout(t *testing.T) {
	h := startHub(t, modelFolder())
	assert.Equal(t, h.path("snapshots", commit), mustResolve(t, model))
	tree := readTree(t, h.path())
	assert.Equal(t, commit, tree["refs/main"])
	assert.Contains(t, tree, ".no_exist/"+commit+"/modules.json")
	if runtime.GOOS != "windows" {
		target, err := os.Readlink(h.path("snapshots", commit, "model.safetensors"))
		require.NoError(t, err)
		assert.Equal(t, "../../blobs/"+weightsHash, target)
		assert.Equal(t, "{}", tree["blobs/9e26dfeeb6e641a33dae4961196235bdb965b21b"], "what git hash-object prints")
	}
}

func TestGGUF(t *testing.T) {
	h := startHub(t, map[string]string{"q8/tiny #1.gguf": weights, "f16.gguf": weights + "more"})
	assert.Equal(t, h.path("snapshots", commit, "q8", "tiny #1.gguf"), mustResolve(t, model+"/q8/tiny #1.gguf"))
	assert.Equal(t, map[string]string{"q8/tiny #1.gguf": weights}, readTree(t, h.path("snapshots", commit)))
	assertFails(t, model, `has no config.json; write owner/tiny/FILE with one of ["f16.gguf" "q8/tiny #1.gguf"]`)
	assertFails(t, model+"/q4.gguf", "has no q4.gguf; write")
}

func TestNewCommitKeepsEarlierFiles(t *testing.T) {
	h := startHub(t, map[string]string{"a.gguf": weights, "b.gguf": weights + "b"})
	mustResolve(t, model+"/a.gguf")
	h.commit = strings.Repeat("f", 40)
	mustResolve(t, model+"/b.gguf")
	h.take("")
	assert.Equal(t, h.path("snapshots", h.commit, "a.gguf"), mustResolve(t, model+"/a.gguf"))
	assert.Empty(t, h.take("storage"))
}

func TestPathsAndBadNamesAskNobody(t *testing.T) {
	h := startHub(t, modelFolder())
	t.Chdir(t.TempDir())
	require.NoError(t, os.MkdirAll(model, 0o777))
	assert.Equal(t, model, mustResolve(t, model))
	for _, name := range []string{"", "tiny", "./a/b", "/a/b", "a/b/c", "a/b.gguf", "a--b/c", "a/b/../../c.gguf", "a/b?x", "a/b@", "a/b@../c", "a/b@v1/c.gguf"} {
		assertFails(t, name, "is neither a path that exists nor a hub name")
	}
	assert.Empty(t, h.take(""))
}

// Other tools leave a snapshot without some files, and without markers for those that do not exist.
func TestPartialSnapshot(t *testing.T) {
	files := modelFolder()
	files["tokenizer_config.json"] = "settings"
	cached := maps.Clone(files)
	files["modules.json"] = "[]"
	h := startHub(t, files)
	folder := h.path("snapshots", commit)
	require.NoError(t, writeAtomically(h.path("refs", "main"), commit))
	t.Setenv("HF_HUB_OFFLINE", "1")
	for name, content := range cached {
		assertFails(t, model, "HF_HUB_OFFLINE forbids a download")
		require.NoError(t, writeAtomically(filepath.Join(folder, name), content))
	}
	const doubt = "the cache lacks a file that the repository may have, modules.json, which may change the result"
	assertFails(t, model, doubt)
	assertFails(t, model, "give the path "+folder)

	tree := h.path("trees", commit+".json")
	require.NoError(t, writeAtomically(tree, `{"format_version": 1, "files": {"modules.json": {}}}`))
	assertFails(t, model, doubt)
	require.NoError(t, writeAtomically(tree, `{"format_version": 1, "files": {"config.json": {}}}`))
	assert.Equal(t, folder, mustResolve(t, model))
	require.NoError(t, os.Remove(tree))

	marker := h.path(".no_exist", commit, "modules.json")
	require.NoError(t, writeAtomically(marker, ""))
	assert.Equal(t, folder, mustResolve(t, model), "only minor files are in doubt")
	assert.Empty(t, h.take(""))
	t.Setenv("HF_HUB_OFFLINE", "0")
	h.failFirst("GET", "", 503)
	assert.Equal(t, cached, readTree(t, mustResolve(t, model)))
	assert.Empty(t, h.pauses, "a copy that serves is not kept waiting")
	h.failFirst("HEAD", "", 404)
	assert.Equal(t, cached, readTree(t, mustResolve(t, model)), "or lost when it cannot be completed")
	require.NoError(t, os.Remove(marker))

	t.Setenv("HF_TOKEN", "refused")
	assertFails(t, model, doubt)
	t.Setenv("HF_TOKEN", testToken)
	assert.Equal(t, files, readTree(t, mustResolve(t, model)))
	assert.Empty(t, h.take("storage"))
}

func TestToken(t *testing.T) {
	startHub(t, map[string]string{"a.gguf": "a", "b.gguf": "b", "c.gguf": "c"})
	t.Setenv("HF_TOKEN", "")
	assertFails(t, model, "answered 401 Unauthorized; check the name, and for a private or gated model set HF_TOKEN")
	saved, elsewhere := filepath.Join(os.Getenv("HF_HOME"), "token"), filepath.Join(t.TempDir(), "token")
	require.NoError(t, writeAtomically(saved, testToken+"\n"))
	mustResolve(t, model+"/a.gguf")

	require.NoError(t, os.Rename(saved, elsewhere))
	t.Setenv("HF_TOKEN_PATH", elsewhere)
	mustResolve(t, model+"/b.gguf")

	t.Setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
	for _, token := range []string{"", testToken} {
		t.Setenv("HF_TOKEN", token)
		assertFails(t, model+"/c.gguf", "401 Unauthorized; check the name, and for a private or gated model unset HF_HUB_DISABLE_IMPLICIT_TOKEN")
	}
}

func TestStaleToken(t *testing.T) {
	h := startHub(t, modelFolder())
	t.Setenv("HF_TOKEN", "stale")
	assertFails(t, model, "this one was refused")
	var sent atomic.Int32
	h.isPublic, h.intercept = true, func(_ http.ResponseWriter, r *http.Request) bool {
		sent.Add(int32(len(r.Header.Values("Authorization"))))
		return false
	}
	assert.Equal(t, modelFolder(), readTree(t, mustResolve(t, model)))
	assert.EqualValues(t, 1, sent.Load())
}

func TestRevisions(t *testing.T) {
	h := startHub(t, map[string]string{"a.gguf": "old"})
	const name = model + "/a.gguf"
	old := mustResolve(t, name)
	h.commit, h.files["a.gguf"] = strings.Repeat("e", 40), "proposed"
	proposed := mustResolve(t, name+"@refs/pr/1")
	assert.Equal(t, h.path("snapshots", h.commit, "a.gguf"), proposed)
	h.commit, h.files["a.gguf"] = strings.Repeat("f", 40), "pinned"
	pinned := mustResolve(t, name+"@"+h.commit)
	assertFails(t, name+"@v9", `the repository has no revision "v9"`)
	assert.Equal(t, map[string]string{"main": commit, "refs/pr/1": strings.Repeat("e", 40)}, readTree(t, h.path("refs")))

	t.Setenv("TRANSFORMERS_OFFLINE", "1")
	for revision, want := range map[string]string{"main": old, commit: old, "refs/pr/1": proposed, h.commit: pinned} {
		assert.Equal(t, want, mustResolve(t, name+"@"+revision))
	}
	assertFails(t, name+"@v9", "TRANSFORMERS_OFFLINE forbids a download")
}

func TestSmallFilesComeFirst(t *testing.T) {
	files := modelFolder()
	files["chat_template.jinja"], files["generation_config.json"] = "template", "{}"
	h, refusal := startHub(t, files), errors.New("unsupported")
	_, err := Resolve(t.Context(), model, Options{Accept: func(folder string) error {
		tree := readTree(t, folder)
		assert.ElementsMatch(t, []string{"config.json", "tokenizer.json", "chat_template.jinja", "generation_config.json"}, slices.Collect(maps.Keys(tree)))
		return refusal
	}})
	assert.ErrorIs(t, err, refusal)
	assert.Empty(t, h.take("storage"))
}

func TestCacheFolder(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{"HOME", "USERPROFILE"} {
		t.Setenv(name, home)
	}
	for _, name := range []string{"XDG_CACHE_HOME", "HF_HOME", "HUGGINGFACE_HUB_CACHE", "HF_HUB_CACHE"} {
		t.Setenv(name, "")
	}
	for _, c := range []struct{ name, value, want string }{
		{"HF_HOME", "", ".cache/huggingface/hub"},
		{"XDG_CACHE_HOME", filepath.Join(home, "x"), "x/huggingface/hub"},
		{"HF_HOME", "~/h", "h/hub"},
		{"HUGGINGFACE_HUB_CACHE", "~/old", "old"},
		{"HF_HUB_CACHE", "~/c", "c"},
	} {
		t.Setenv(c.name, c.value)
		env, err := readEnvironment()
		require.NoError(t, err)
		assert.Equal(t, filepath.Join(home, c.want), env.cache)
	}
}

func TestRefusedRepositories(t *testing.T) {
	for want, change := range map[string]func(*fakeHub){
		"has no model.safetensors or model.safetensors.index.json": func(h *fakeHub) { delete(h.files, "model.safetensors") },
		"has no tokenizer.json or vocab.txt":                       func(h *fakeHub) { delete(h.files, "tokenizer.json") },
		"ONNX weights and no safetensors; Scoria's GoMLX":          func(h *fakeHub) { h.files = map[string]string{"onnx/model.onnx": ""} },
		`the invalid commit "../up"`:                               func(h *fakeHub) { h.commit = "../up" },
		`"../config.json" is outside`:                              func(h *fakeHub) { h.files["modules.json"] = `[{"path":"..","type":"a.Pooling"}]` },
	} {
		t.Run(want, func(t *testing.T) {
			h := startHub(t, modelFolder())
			change(h)
			assertFails(t, model, want)
			assert.NoFileExists(t, h.path("refs", "main"))
			assertFails(t, "owner/other", "owner/other: is no path, and the hub did not supply it")
		})
	}
}

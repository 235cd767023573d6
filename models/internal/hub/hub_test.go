package hub

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var weightsHash = fmt.Sprintf("%x", sha256.Sum256([]byte(weights)))

func mustResolve(t *testing.T, name string) string {
	t.Helper()
	path, err := Resolve(t.Context(), name, nil)
	require.NoError(t, err)
	return path
}

func assertFails(t *testing.T, name, want string) {
	t.Helper()
	_, err := Resolve(t.Context(), name, nil)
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
			"config.json": "{}", "vocab.txt": "words", "tokenizer_config.json": "{}", "sentence_bert_config.json": "",
			"modules.json":                 `[{"path":"1_Pooling","type":"sentence_transformers.models.Pooling"},{"path":"2_Normalize"}]`,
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
	for _, name := range []string{"", "tiny", "./a/b", "/a/b", "a/b/c", "a/b.gguf", "a--b/c", "a/b/../../c.gguf", "a/b?x"} {
		assertFails(t, name, "is neither a path that exists nor a hub name")
	}
	assert.Empty(t, h.take(""))
}

// huggingface_hub may leave a snapshot without some files, and without markers for those that do not exist.
func TestPartialSnapshot(t *testing.T) {
	files := modelFolder()
	files["tokenizer_config.json"] = "settings"
	h := startHub(t, files)
	folder := h.path("snapshots", commit)
	require.NoError(t, writeAtomically(h.path("refs", "main"), commit))
	t.Setenv("HF_HUB_OFFLINE", "1")
	for name, content := range modelFolder() {
		assertFails(t, model, "HF_HUB_OFFLINE forbids a download")
		require.NoError(t, writeAtomically(filepath.Join(folder, name), content))
	}
	assert.Equal(t, folder, mustResolve(t, model))
	assert.Empty(t, h.take(""))

	t.Setenv("HF_HUB_OFFLINE", "0")
	t.Setenv("HF_TOKEN", "refused")
	assert.Equal(t, modelFolder(), readTree(t, mustResolve(t, model)))

	t.Setenv("HF_TOKEN", testToken)
	assert.Equal(t, files, readTree(t, mustResolve(t, model)))
	assert.Empty(t, h.take("storage"))
}

func TestToken(t *testing.T) {
	startHub(t, modelFolder())
	t.Setenv("HF_TOKEN", "")
	assertFails(t, model, "answered 401 Unauthorized; check the name, and for a private or gated model set HF_TOKEN")
	require.NoError(t, writeAtomically(filepath.Join(os.Getenv("HF_HOME"), "token"), testToken+"\n"))
	mustResolve(t, model)
}

func TestCacheFolder(t *testing.T) {
	home := t.TempDir()
	for _, name := range []string{"HOME", "USERPROFILE"} {
		t.Setenv(name, home)
	}
	for _, name := range []string{"XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE"} {
		t.Setenv(name, "")
	}
	for _, c := range []struct{ name, value, want string }{
		{"HF_HOME", "", ".cache/huggingface/hub"},
		{"XDG_CACHE_HOME", filepath.Join(home, "x"), "x/huggingface/hub"},
		{"HF_HOME", "~/h", "h/hub"},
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

package tests

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	codeBlock    = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan     = regexp.MustCompile("`[^`]*`")
	relativeLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ +(.*)`)
	notInAnchor  = regexp.MustCompile(`[^\pL\pN _-]`)
	// selector matches ops.MatMul, pipeline.Runtime.Load and Runtime.Load.
	selector = regexp.MustCompile(`(?:^|[^\w./])(\w+)(\.[A-Z]\w*)(\.[A-Z]\w*)?`)
)

// markdownPages maps the path of each page in the repository to its text.
func markdownPages(t *testing.T) map[string]string {
	pages, root := map[string]string{}, os.DirFS("..")
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "testdata/*/*.md"} {
		names, err := fs.Glob(root, pattern)
		require.NoError(t, err)
		for _, name := range names {
			text, err := fs.ReadFile(root, name)
			require.NoError(t, err)
			pages[name] = string(text)
		}
	}
	require.Contains(t, pages, "README.md")
	return pages
}

// anchorsOf returns the anchors that GitHub gives a page's headings.
func anchorsOf(page string) []string {
	var anchors []string
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}

func TestDocsLinksResolve(t *testing.T) {
	pages, linked := markdownPages(t), map[string]bool{}
	for name, text := range pages {
		prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(text, ""), "")
		for _, link := range relativeLink.FindAllStringSubmatch(prose, -1) {
			target, anchor := name, link[2]
			if link[1] != "" {
				target = path.Join(path.Dir(name), link[1])
				linked[target] = true
			}
			_, err := fs.Stat(os.DirFS(".."), target)
			if assert.NoError(t, err, "a link in %s", name) && anchor != "" {
				assert.Contains(t, anchorsOf(pages[target]), anchor, "a link in %s to %s", name, target)
			}
		}
	}
	require.True(t, linked["docs/contributing.md"], "the README's links were not found")
}

// exportedNames returns the names in api.txt, each also without its package, and those that can stand before a dot.
func exportedNames(t *testing.T) (names, owners map[string]bool) {
	text, err := os.ReadFile("../api.txt")
	require.NoError(t, err)
	names, owners = map[string]bool{}, map[string]bool{}
	for line := range strings.Lines(string(text)) {
		name, kind, _ := strings.Cut(line, " ")
		pkg, unqualified, _ := strings.Cut(name, ".")
		names[name], names[unqualified], owners[pkg] = true, true, true
		if strings.HasPrefix(kind, "type ") {
			owners[name], owners[unqualified] = true, true
		}
	}
	require.True(t, names["scoria.Device.Close"])
	return names, owners
}

func TestDocsNameOnlyWhatIsExported(t *testing.T) {
	names, owners := exportedNames(t)
	names["vk.MakeVersion"] = true // of vulkan-go's package vk
	for page, text := range markdownPages(t) {
		for _, match := range selector.FindAllStringSubmatch(text, -1) {
			owner, name := match[1], match[1]+match[2]
			if owners[name] {
				name += match[3]
			}
			assert.True(t, !owners[owner] || names[name], "%s names %s, which is not in api.txt", page, name)
		}
	}
}

func TestTheREADMEsProgramIsAnExample(t *testing.T) {
	example, err := os.ReadFile("../examples/gokernel/main.go")
	require.NoError(t, err)
	_, program, _ := strings.Cut(string(example), "\n")
	assert.Contains(t, markdownPages(t)["README.md"], "```go\n"+program+"```")
}

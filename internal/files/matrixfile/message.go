package matrixfile

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
)

// A file chooses what messages quote, so these bound their length.
const (
	maxQuotedRunes = 60
	maxListedItems = 8
)

// withPath starts the message with the path, without saying it twice.
func withPath(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == path {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}

// quote makes text from a file short, printable and one line.
func quote[S string | []byte](text S) string {
	runes := 0
	for i := range string(text) {
		if runes++; runes > maxQuotedRunes {
			return strconv.Quote(string(text[:i]) + "...")
		}
	}
	return strconv.Quote(string(text))
}

func list(items []string) string {
	if len(items) <= maxListedItems {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:maxListedItems], ", "), len(items)-maxListedItems)
}

func count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func listQuoted(texts []string) string {
	items := make([]string, len(texts))
	for i, text := range texts {
		items[i] = quote(text)
	}
	return list(items)
}

func nameOfAll(paths []string) string {
	if len(paths) == 1 {
		return paths[0]
	}
	return fmt.Sprintf("%s and %d more", paths[0], len(paths)-1)
}

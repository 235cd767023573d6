package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/scoria-gpu/scoria/internal/base/units"
)

const (
	maxListingSize = 64 * units.MiB
	maxRedirects   = 10
)

// client asks the hub about one repository.
type client struct {
	environment
	repository string
}

// list returns the newest commit and its files.
func (c *client) list(ctx context.Context) (commit string, files map[string]bool, err error) {
	if c.offline {
		return "", nil, fmt.Errorf("is no path, is not complete in the cache %s, and HF_HUB_OFFLINE forbids a download", c.cache)
	}
	response, err := c.send(ctx, http.MethodGet, "/api/models/"+c.repository+"/revision/main", 0)
	if err != nil {
		return "", nil, fmt.Errorf("is no path, and the hub did not supply it: %w", err)
	}
	defer closeBody(response)
	var listing struct {
		Commit string `json:"sha"`
		Files  []struct {
			Name string `json:"rfilename"`
		} `json:"siblings"`
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxListingSize)).Decode(&listing); err != nil {
		return "", nil, fmt.Errorf("reading the hub's list of files: %w", err)
	}
	if !hashPattern.MatchString(listing.Commit) {
		return "", nil, fmt.Errorf("the hub gives the invalid commit %.80q", listing.Commit)
	}
	files = map[string]bool{}
	for _, file := range listing.Files {
		files[file.Name] = true
	}
	return listing.Commit, files, nil
}

// remoteFile is a file of one commit.
type remoteFile struct {
	name, address string
	// hash is the SHA-256 of a large file, and Git's SHA-1 of any other.
	hash string
	size int64
}

func (c *client) describe(ctx context.Context, commit, name string) (remoteFile, error) {
	file := remoteFile{name: name, address: (&url.URL{Path: "/" + c.repository + "/resolve/" + commit + "/" + name}).EscapedPath()}
	response, err := c.send(ctx, http.MethodHead, file.address, 0)
	if err != nil {
		return file, err
	}
	defer closeBody(response)
	header := response.Header
	file.hash = strings.Trim(strings.TrimPrefix(cmp.Or(header.Get("X-Linked-Etag"), header.Get("Etag")), "W/"), `"`)
	if !hashPattern.MatchString(file.hash) {
		return file, fmt.Errorf("the hub gives the invalid checksum %.80q", file.hash)
	}
	file.size, err = strconv.ParseInt(cmp.Or(header.Get("X-Linked-Size"), header.Get("Content-Length")), 10, 64)
	if err != nil || file.size < 0 {
		return file, errors.New("the hub does not give its size")
	}
	return file, nil
}

// send makes a request for the bytes from an offset on. It fails, also while the body is read, when the hub falls silent.
func (c *client) send(ctx context.Context, method, address string, offset int64) (*http.Response, error) {
	request, err := http.NewRequest(method, c.endpoint+address, nil)
	if err != nil {
		return nil, fmt.Errorf("HF_ENDPOINT: %w", err)
	}
	request.Header.Set("User-Agent", "scoria")
	request.Header.Set("Accept-Encoding", "identity") // compression would hide sizes
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	ctx, cancel := context.WithCancelCause(ctx)
	watchdog := time.AfterFunc(c.patience, func() {
		cancel(fmt.Errorf("the hub sent nothing for %s; HF_HUB_DOWNLOAD_TIMEOUT sets how long to wait", c.patience))
	})
	response, err := (&http.Client{CheckRedirect: checkRedirect}).Do(request.WithContext(ctx))
	watchdog.Stop()
	if err != nil {
		cancel(nil)
		return nil, err
	}
	response.Body = &watchedBody{response.Body, watchdog, c.patience, cancel}
	if response.StatusCode >= http.StatusBadRequest {
		closeBody(response)
		return nil, statusError(response)
	}
	return response, nil
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	first := earlier[0]
	switch {
	case len(earlier) > maxRedirects:
		return errors.New("too many redirects")
	case next.Method == http.MethodHead && next.Response.Header.Get("X-Linked-Etag") != "" && next.Response.Header.Get("X-Linked-Size") != "":
		return http.ErrUseLastResponse // the hub's own word on a file that is stored elsewhere
	case next.URL.Host != first.URL.Host || next.URL.Scheme != first.URL.Scheme:
		next.Header.Del("Authorization")
	}
	return nil
}

func statusError(response *http.Response) error {
	advice := ""
	switch response.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound:
		advice = "; check the name, and for a private or gated model set HF_TOKEN"
	}
	return fmt.Errorf("%s answered %d %s%s", response.Request.URL.Host, response.StatusCode, http.StatusText(response.StatusCode), advice)
}

type watchedBody struct {
	io.ReadCloser
	watchdog *time.Timer
	patience time.Duration
	cancel   context.CancelCauseFunc
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(b.patience)
	defer b.watchdog.Stop()
	return b.ReadCloser.Read(p)
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

// closeBody drops the error, which says nothing about the bytes that were read.
func closeBody(response *http.Response) { _ = response.Body.Close() }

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

var errRedirects = errors.New("too many redirects")

// client asks the hub about one repository, for one goroutine.
type client struct {
	environment
	hubName
	triesOnce                    bool
	wasAnswered, tokenWasRefused bool
}

// list returns the revision's commit and its files.
func (c *client) list(ctx context.Context) (commit string, files listing, err error) {
	if c.offline != "" {
		return "", nil, fmt.Errorf("is no path, is not complete in the cache %s, and %s forbids a download", c.cache, c.offline)
	}
	var answer struct {
		Commit string `json:"sha"`
		Files  []struct {
			Name string `json:"rfilename"`
		} `json:"siblings"`
	}
	err = c.retry(ctx, func() (bool, error) {
		response, err := c.send(ctx, http.MethodGet, "/api/models/"+c.repository+"/revision/"+url.PathEscape(c.revision), 0)
		if err != nil {
			return false, fmt.Errorf("is no path, and the hub did not supply it: %w", err)
		}
		defer closeBody(response)
		if err := json.NewDecoder(io.LimitReader(response.Body, maxListingSize)).Decode(&answer); err != nil {
			return false, fmt.Errorf("reading the hub's list of files: %w", err)
		}
		return false, nil
	})
	if err != nil {
		return "", nil, err
	}
	if !hashPattern.MatchString(answer.Commit) {
		return "", nil, fmt.Errorf("the hub gives the invalid commit %.80q", answer.Commit)
	}
	files = listing{}
	for _, file := range answer.Files {
		files[file.Name] = true
	}
	return answer.Commit, files, nil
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
	var header http.Header
	err := c.retry(ctx, func() (bool, error) {
		response, err := c.send(ctx, http.MethodHead, file.address, 0)
		if err == nil {
			header = response.Header
			closeBody(response)
		}
		return false, err
	})
	if err != nil {
		return file, err
	}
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

// send makes a request for the bytes from an offset on. The hub refuses a stale token even for a public model,
// so a refusal is tried again without the token.
func (c *client) send(ctx context.Context, method, address string, offset int64) (*http.Response, error) {
	response, err := c.exchange(ctx, method, address, offset, c.token)
	if err == nil && c.token != "" && isRefusal(response) {
		closeBody(response)
		if response, err = c.exchange(ctx, method, address, offset, ""); err == nil && response.StatusCode < http.StatusBadRequest {
			c.token = ""
		}
		c.tokenWasRefused = true
	}
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		closeBody(response)
		return nil, classifyStatus(response, c.statusError(response))
	}
	return response, err
}

func isRefusal(response *http.Response) bool {
	return response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden
}

// exchange fails, also while the body is read, when the hub falls silent.
func (c *client) exchange(ctx context.Context, method, address string, offset int64, token string) (*http.Response, error) {
	request, err := http.NewRequest(method, c.endpoint+address, nil)
	if err != nil {
		return nil, fmt.Errorf("HF_ENDPOINT: %w", err)
	} else if request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return nil, fmt.Errorf("HF_ENDPOINT is %.80q, which does not start with https:// or http://", c.endpoint)
	}
	request.Header.Set("User-Agent", "scoria")
	request.Header.Set("Accept-Encoding", "identity") // compression would hide sizes
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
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
		return nil, c.classifyNetwork(err)
	}
	c.wasAnswered = true
	response.Body = &watchedBody{response.Body, watchdog, c.patience, cancel}
	return response, nil
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	first := earlier[0]
	switch {
	case len(earlier) > maxRedirects:
		return errRedirects
	case next.Method == http.MethodHead && next.Response.Header.Get("X-Linked-Etag") != "" && next.Response.Header.Get("X-Linked-Size") != "":
		return http.ErrUseLastResponse // the hub's own word on a file that is stored elsewhere
	case next.URL.Host != first.URL.Host || next.URL.Scheme != first.URL.Scheme:
		next.Header.Del("Authorization")
	}
	return nil
}

func (c *client) statusError(response *http.Response) error {
	advice := ""
	switch {
	case response.Header.Get("X-Error-Code") == "RevisionNotFound":
		advice = fmt.Sprintf("; the repository has no revision %q", c.revision)
	case !isRefusal(response) && response.StatusCode != http.StatusNotFound:
	case c.withholdsToken:
		advice = "; check the name, and for a private or gated model unset HF_HUB_DISABLE_IMPLICIT_TOKEN"
	case c.tokenWasRefused:
		advice = "; check the name, and for a private or gated model set HF_TOKEN to another token, as this one was refused"
	default:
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
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = passingError{error: err}
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

// closeBody drops the error, which says nothing about the bytes that were read.
func closeBody(response *http.Response) { _ = response.Body.Close() }

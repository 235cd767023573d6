package hub

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"
)

const (
	maxRetries = 5
	firstPause = 500 * time.Millisecond
	// longestPause covers the window of the hub's rate limits.
	longestPause = 5 * time.Minute
)

var passingStatuses = []int{
	http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
	http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
}

// passingError is a failure that another try may not meet.
type passingError struct {
	error
	pause time.Duration // the least that the server asks for
}

func (e passingError) Unwrap() error { return e.error }

// pause is a variable so that tests need not wait.
var pause = func(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// retry calls try until it succeeds or fails for good, with pauses that double. A try that got further starts the count anew.
func (c *client) retry(ctx context.Context, try func() (gotFurther bool, err error)) error {
	for retries := 0; ; retries++ {
		gotFurther, err := try()
		passing, isPassing := errors.AsType[passingError](err)
		if gotFurther {
			retries = 0
		}
		switch {
		case !isPassing || c.triesOnce || ctx.Err() != nil:
			return err
		case passing.pause > longestPause:
			return fmt.Errorf("%w, and asks to wait for %s", err, passing.pause.Round(time.Second))
		case retries == maxRetries:
			return fmt.Errorf("%w (tried %d times)", err, maxRetries+1)
		}
		if err := pause(ctx, max(firstPause<<retries, passing.pause)); err != nil {
			return err
		}
	}
}

// retryAfter reads that header, which holds seconds or a date.
func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	// By the server's own clock, with which this machine's need not agree.
	now, nowErr := http.ParseTime(header.Get("Date"))
	if date, err := http.ParseTime(text); err == nil && nowErr == nil {
		return date.Sub(now)
	}
	return 0
}

func classifyStatus(response *http.Response, err error) error {
	if slices.Contains(passingStatuses, response.StatusCode) {
		return passingError{err, retryAfter(response.Header)}
	}
	return err
}

// classifyNetwork does not keep a machine waiting that has no way to the hub at all.
func (c *client) classifyNetwork(err error) error {
	operation, isOperation := errors.AsType[*net.OpError](err)
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if isUntrusted || errors.Is(err, errRedirects) || !c.wasAnswered && isOperation && (operation.Op == "dial" || operation.Op == "proxyconnect") {
		return err
	}
	return passingError{error: err}
}

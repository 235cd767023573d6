package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/scoria-gpu/scoria/internal/files/atomicfile"
)

// cleanUpTime is how long a command has to end after a signal. It may be stuck in a driver, or on a pipe with no other end.
const cleanUpTime = 3 * time.Second

// signalled is the cause of a context that a signal ended.
type signalled syscall.Signal

func (s signalled) Error() string { return syscall.Signal(s).String() }

// status is what a shell reports for a process that the signal killed.
func (s signalled) status() int { return 128 + int(s) }

// statusAfter takes any other cancellation for Ctrl-C.
func statusAfter(ctx context.Context) int {
	s := signalled(syscall.SIGINT)
	errors.As(context.Cause(ctx), &s)
	return s.status()
}

// catchSignals returns a context that a signal ends. After a second one, or cleanUpTime,
// the process exits without waiting, but still leaves no temporary file.
func catchSignals() context.Context {
	signal.Ignore(syscall.SIGPIPE) // the write fails instead
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		cancel(signalled((<-signals).(syscall.Signal)))
		select {
		case <-signals:
		case <-time.After(cleanUpTime):
		}
		atomicfile.Abandon()
		os.Exit(statusAfter(ctx))
	}()
	return ctx
}

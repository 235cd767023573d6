package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// child returns a command that ends with the context, and takes its own children with it.
func child(ctx context.Context, environment []string, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, args...)
	command.Env, command.WaitDelay = append(os.Environ(), environment...), time.Second
	killAsGroup(command)
	return command
}

// execute returns a program's output, even if it fails.
func execute(ctx context.Context, environment []string, input string, program string, args ...string) ([]byte, error) {
	var messages bytes.Buffer
	command := child(ctx, environment, program, args...)
	command.Stdin, command.Stderr = strings.NewReader(input), &messages
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", filepath.Base(program), err, cmp.Or(excerpt(messages.String()), "no message"))
	}
	return output, err
}

// excerpt keeps both ends of a long text: a crash gives its cause first, and most else gives it last.
func excerpt(text string) string {
	const each = 4000
	if text = strings.TrimSpace(text); len(text) <= 2*each {
		return text
	}
	return strings.ToValidUTF8(text[:each]+"\n[...]\n"+text[len(text)-each:], "")
}

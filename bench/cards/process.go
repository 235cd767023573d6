package main

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// onCard prepares a program to run on a card, with the layer's log in a folder.
func (o *options) onCard(ctx context.Context, c card, log string, command ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(o.root, "tools", "with-card.sh"), append([]string{c.name}, command...)...)
	cmd.Env = append(os.Environ(), logVariable+"="+log)
	return cmd
}

// explained adds the end of what a failed program printed.
func explained(err error, output *bytes.Buffer) error {
	if err == nil {
		return nil
	}
	lines := strings.Split(strings.TrimSpace(output.String()), "\n")
	return fmt.Errorf("%w\n%s", err, strings.Join(lines[max(len(lines)-40, 0):], "\n"))
}

// ours runs the cases in a worker. If that dies, the cases that it did not finish have failures.
func (o *options) ours(ctx context.Context, c card, cases []testCase, scratch string) ([]outcome, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	results := filepath.Join(scratch, "results")
	command := []string{self, "--cards", c.name, "--cases", o.cases, "--worker", results, "--root", o.root, "--random", o.random}
	for _, choice := range o.choices {
		command = append(command, "--choose", choice)
	}
	var output bytes.Buffer
	cmd := o.onCard(ctx, c, filepath.Join(scratch, "ours"), command...)
	cmd.Stdout, cmd.Stderr = &output, &output
	runErr := explained(cmd.Run(), &output)
	written, err := os.ReadFile(results)
	if err != nil {
		return nil, errors.Join(runErr, err)
	}
	outcomes, decoder := make([]outcome, len(cases)), gob.NewDecoder(bytes.NewReader(written))
	for i := range outcomes {
		if decoder.Decode(&outcomes[i]) != nil {
			outcomes[i].Failure = "the worker ended early"
		}
	}
	return outcomes, runErr
}

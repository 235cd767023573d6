package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria/cluster"
	"github.com/scoria-gpu/scoria/internal/files/matrixfile"
)

// inputFlags say how to read a matrix. Those of a command's second file have a prefix, as in --query-header.
type inputFlags struct {
	matrixfile.Options
	prefix string
}

func (f *inputFlags) addTo(command *cobra.Command, prefix, file string) {
	f.prefix = prefix
	flags := command.Flags()
	flags.StringVar(&f.Tensor, prefix+"tensor", "", "the `NAME` of the tensor, if "+file+" is safetensors")
	flags.Var(&f.Header, prefix+"header", "whether "+file+" has a header row, if it is text")
	flags.Var(&f.Decimal, prefix+"decimal", "the decimal mark, if "+file+" is text")
	flags.StringSliceVar(&f.Ignore, prefix+"ignore", nil, "`COLUMNS` to leave out, by name or by number from 1, if "+file+" is text")
}

// inherit takes what no flag has set from the flags of another file.
func (f *inputFlags) inherit(from inputFlags, isGiven func(flag string) bool) {
	for flag, take := range map[string]func(){
		"tensor":  func() { f.Tensor = from.Tensor },
		"header":  func() { f.Header = from.Header },
		"decimal": func() { f.Decimal = from.Decimal },
		"ignore":  func() { f.Ignore = from.Ignore },
	} {
		if !isGiven(f.prefix + flag) {
			take()
		}
	}
}

// reword makes the advice in a reader's message name this file's own flags.
func (f inputFlags) reword(message string) string {
	for _, flag := range []string{"tensor", "header", "decimal", "ignore"} {
		message = strings.ReplaceAll(message, " --"+flag, " --"+f.prefix+flag)
	}
	return message
}

func (j *job) openMatrix(ctx context.Context, path string, f inputFlags) (*matrixfile.Matrix, error) {
	f.Progress = func(done, total int64) { j.progress.show("reading", done, total) }
	matrix, err := matrixfile.Open(ctx, path, f.Options)
	if err != nil {
		return nil, errors.New(f.reword(err.Error()))
	}
	for _, note := range matrix.Notes() {
		j.note("%s", f.reword(note))
	}
	return matrix, nil
}

func dataOf(m *matrixfile.Matrix) cluster.Data {
	return cluster.Data{Source: m, Rows: m.Rows(), Columns: m.Columns()}
}

// about puts the first file's name in front of an error, unless it starts with one of the names.
func about(err error, paths ...string) error {
	if slices.ContainsFunc(paths, func(path string) bool { return path != "" && strings.HasPrefix(err.Error(), path) }) {
		return err
	}
	return fmt.Errorf("%s: %w", paths[0], err)
}

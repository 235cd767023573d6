package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
	flags.StringSliceVar(&f.Columns, prefix+"column", nil, "the only `COLUMNS` to read, by name or by number from 1, if "+file+" is text or Parquet")
	flags.StringSliceVar(&f.Ignore, prefix+"ignore", nil, "`COLUMNS` to leave out, by name or by number from 1, if "+file+" is text or Parquet")
}

// inherit takes what no flag has set from the flags of another file.
func (f *inputFlags) inherit(from inputFlags, isGiven func(flag string) bool) {
	for flag, take := range map[string]func(){
		"tensor":  func() { f.Tensor = from.Tensor },
		"header":  func() { f.Header = from.Header },
		"decimal": func() { f.Decimal = from.Decimal },
		"column":  func() { f.Columns = from.Columns },
		"ignore":  func() { f.Ignore = from.Ignore },
	} {
		if !isGiven(f.prefix + flag) {
			take()
		}
	}
}

// reword makes the advice in a reader's message name this file's own flags.
func (f inputFlags) reword(message string) string {
	for _, flag := range []string{"tensor", "header", "decimal", "column", "ignore"} {
		message = strings.ReplaceAll(message, " --"+flag, " --"+f.prefix+flag)
	}
	return message
}

// standardInput stands for it in the place of a path.
const standardInput = "-"

// expand replaces each pattern with its files. A shell does not on Windows, nor when it is quoted to keep it one argument.
func expand(patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern)
		if _, err := os.Lstat(pattern); err == nil || len(matches) == 0 {
			matches = []string{pattern} // opening it reports what is wrong
		}
		paths = append(paths, matches...)
	}
	return paths
}

func checkOneStandardInput(paths []string) error {
	if first := slices.Index(paths, standardInput); first >= 0 && slices.Contains(paths[first+1:], standardInput) {
		return errors.New("standard input can be read only once, but - is given twice")
	}
	return nil
}

func takesFilesFrom(least int, what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		return takesFiles(max(least, len(args)), what)(command, args)
	}
}

// openMatrix reads the files as one matrix.
func (j *job) openMatrix(ctx context.Context, paths []string, f inputFlags) (*matrixfile.Matrix, error) {
	f.Stdin, f.Progress = os.Stdin, func(done, total int64) { j.progress.show("reading", done, total) }
	matrix, err := matrixfile.OpenAll(ctx, paths, f.Options)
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

// about puts a name in front of an error, unless it starts with that or with one of the others.
func about(err error, name string, others ...string) error {
	if slices.ContainsFunc(append(others, name), func(path string) bool { return path != "" && strings.HasPrefix(err.Error(), path) }) {
		return err
	}
	return fmt.Errorf("%s: %w", name, err)
}

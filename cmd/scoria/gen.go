package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria/internal/kernel/golang"
)

func genCommand() *cobra.Command {
	var check bool
	var tags string
	command := &cobra.Command{
		Use:   "gen [PACKAGE...]",
		Short: "Compile the Go functions marked //scoria:kernel, and write their wrappers",
		Long: "Compile the Go functions marked //scoria:kernel in some packages, by default this folder's.\n" +
			"Each package gets scoria_gen.go with their wrappers, and a SPIR-V file for each.",
		Example: "  //go:generate go tool scoria gen\n  scoria gen --check ./...",
		RunE: func(command *cobra.Command, patterns []string) error {
			files, kernels, err := golang.Generate(command.Context(), ".", []string{"-tags=" + tags}, patterns...)
			if err != nil {
				// A line each, as compilers print them and editors read them.
				_, _ = fmt.Fprintln(command.ErrOrStderr(), err)
				return errors.New("nothing was generated")
			}
			if kernels == 0 {
				tell(command.ErrOrStderr(), "no function there is marked //scoria:kernel")
			}
			return writeGenerated(files, check)
		},
	}
	command.Flags().BoolVar(&check, "check", false, "write nothing, and fail if a generated file is stale")
	command.Flags().StringVar(&tags, "tags", "", "build `tags` between commas, as for go build")
	return command
}

func writeGenerated(files []golang.File, onlyCheck bool) error {
	var stale []string
	for _, f := range files {
		found, err := os.ReadFile(f.Path)
		if strings.HasSuffix(f.Path, ".go") { // which git may have given other line ends
			found = bytes.ReplaceAll(found, []byte("\r\n"), []byte("\n"))
		}
		switch {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return err
		case bytes.Equal(found, f.Contents):
			continue
		case onlyCheck:
			stale, err = append(stale, f.Path), nil
		case f.Contents == nil:
			err = os.Remove(f.Path)
		default:
			err = os.WriteFile(f.Path, f.Contents, 0o644)
		}
		if err != nil {
			return err
		}
	}
	if stale != nil {
		return fmt.Errorf("these are stale, so run go generate: %s", strings.Join(stale, ", "))
	}
	return nil
}

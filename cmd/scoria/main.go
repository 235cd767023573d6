// Command scoria runs Scoria's workloads on files, and describes the machine's devices.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

func main() {
	os.Exit(run(catchSignals(), os.Args[1:], os.Stdout, os.Stderr))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "scoria",
		Short:         "Compute on any Vulkan GPU, within any memory budget",
		Version:       thisBuild().Version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.Flags().Bool("version", false, "print the version") // or cobra would take -v too
	root.SetVersionTemplate(thisBuild().String() + "\n")
	root.AddCommand(adviseCommand(), benchCommand(), chatCommand(), devicesCommand(), doctorCommand(), embedCommand(),
		genCommand(), generateCommand(), kmeansCommand(), knnCommand(), rerankCommand(), tuneCommand(), versionCommand())
	for _, command := range root.Commands() {
		command.Flags().VisitAll(readAsDecimal)
	}
	return root
}

// addBuiltIns adds cobra's own commands, which would take an unknown name for a success.
func addBuiltIns(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
		}
	}
}

// run returns the exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root, out := rootCommand(), &watchedWriter{Writer: stdout}
	root.SetArgs(args)
	root.SetOut(out)
	root.SetErr(stderr)
	addBuiltIns(root)
	err := root.ExecuteContext(ctx)
	switch err = cmp.Or(err, out.err); {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		tell(stderr, "interrupted")
		return statusAfter(ctx)
	case errors.Is(out.err, syscall.EPIPE): // a reader such as head has seen enough, and needs no message
		return signalled(syscall.SIGPIPE).status()
	default:
		tell(stderr, "%v", err)
		return 1
	}
}

// watchedWriter keeps its first error, which cobra drops when it prints help.
type watchedWriter struct {
	io.Writer
	err error
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.err = cmp.Or(w.err, err)
	return n, err
}

func isTerminal(out any) bool {
	if watched, ok := out.(*watchedWriter); ok {
		out = watched.Writer
	}
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// tell writes one line to standard error, where a failure has nowhere to go.
func tell(stderr io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintln(stderr, "scoria:", oneLine(fmt.Sprintf(format, args...)))
}

func oneLine(text string) string {
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' || r == '\t' })
	return strings.NewReplacer("?; ", "? ", ":; ", ": ").Replace(strings.Join(lines, "; "))
}

func writeJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

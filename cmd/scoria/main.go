// Command scoria runs Scoria's workloads on files, and describes the machine's devices.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

const interruptedStatus = 130

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C does not wait for the clean-up
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// run returns the exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "scoria",
		Short:         "Compute on any Vulkan GPU, within any memory budget",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(adviseCommand(), devicesCommand(), doctorCommand(), embedCommand(), kmeansCommand(), knnCommand(), generateCommand(), benchCommand(), tuneCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		tell(stderr, "interrupted")
		return interruptedStatus
	default:
		tell(stderr, "%v", err)
		return 1
	}
}

// tell writes one line to standard error, where a failure has nowhere to go.
func tell(stderr io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintln(stderr, "scoria:", oneLine(fmt.Sprintf(format, args...)))
}

func oneLine(text string) string {
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\t' })
	return strings.NewReplacer("?; ", "? ", ":; ", ": ").Replace(strings.Join(lines, "; "))
}

func writeJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

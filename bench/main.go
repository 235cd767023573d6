// Command compare times Scoria, ggml-vulkan and PyTorch on the same problems in one run.
// It needs the programs that build.sh puts beside it. It is also the runner of the kit that kit.sh builds.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	var h harness
	var out, from string
	command := &cobra.Command{
		Use:          "compare [NAME...]",
		Short:        "Time Scoria, ggml-vulkan and PyTorch on the cases of scoria bench",
		Args:         cobra.ArbitraryArgs,
		SilenceUsage: true,
		RunE: func(command *cobra.Command, names []string) (err error) {
			if err := os.MkdirAll(out, 0o777); err != nil {
				return err
			}
			var results comparison
			if from != "" {
				results, err = readComparison(from)
			} else if err = h.prepare(); err == nil {
				results, err = h.compare(command.Context(), names)
			}
			if len(results.Rows) == 0 {
				return err
			}
			return errors.Join(err, results.writeTable(os.Stdout), results.save(out))
		},
	}
	flags := command.Flags()
	flags.StringArrayVar(&h.models, "model", nil, "a GGUF file to time against llama-bench; may be repeated")
	h.addFlags(command)
	flags.StringVar(&out, "out", ".", "the folder for comparison.json and comparison.svg")
	flags.StringVar(&from, "from", "", "print and draw an earlier comparison.json, and measure nothing")
	command.AddCommand(kitCommand(), winnersCommand(), onDevice("device", describeDevice), onDevice("tune", tuneCases))
	command.CompletionOptions.DisableDefaultCmd = true

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := command.ExecuteContext(ctx)
	if stop(); err != nil {
		os.Exit(1)
	}
}

func say(format string, args ...any) { _, _ = fmt.Fprintf(os.Stderr, "compare: "+format+"\n", args...) }

func readComparison(path string) (c comparison, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return c, err
	}
	if err := json.Unmarshal(text, &c); err != nil || len(c.Rows) == 0 {
		return comparison{}, errors.Join(fmt.Errorf("%s holds no comparison", path), err)
	}
	return c, nil
}

func (c comparison) save(folder string) error {
	return errors.Join(writeJSON(filepath.Join(folder, "comparison.json"), c), writeFile(filepath.Join(folder, "comparison.svg"), c.chart()))
}

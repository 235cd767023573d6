package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria/internal/kernel"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
	"github.com/scoria-gpu/scoria/vk"
)

const winnersVersion = 1

func winnersCommand() *cobra.Command {
	var into string
	command := &cobra.Command{
		Use:   "winners REPORT",
		Short: "Make the winners in the kit's report.json the defaults of their architecture",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			r, err := readReport(args[0])
			if err != nil {
				return err
			}
			if err := r.checkWinners(); err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			if err := mergeWinners(into, r.Device.Architecture, r.winners()); err != nil {
				return err
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "%s: %d winners for %s\n", into, len(r.winners()), r.Device.Architecture)
			return err
		},
	}
	command.Flags().StringVar(&into, "into", "internal/kernel/catalog/winners.json", "the `FILE` that the catalog embeds")
	return command
}

// checkWinners tells why a report's winners cannot be everybody's defaults.
func (r *report) checkWinners() error {
	switch {
	case r.Device.Type == vk.Software:
		return fmt.Errorf("%s is a software device, whose winners say nothing of a GPU", r.Device.Name)
	case r.Device.Architecture == "":
		return fmt.Errorf("the architecture of %q is unknown; teach it to vk/chips.go, and run the kit again", r.Device.Name)
	case !slices.ContainsFunc(r.Parts, func(p *record) bool { return strings.HasPrefix(p.Name, suitePrefix) }):
		return errors.New("it has no suite")
	}
	var broken, unfinished []string
	for _, p := range r.Parts {
		switch {
		case p.Name != doctorPart && !strings.HasPrefix(p.Name, suitePrefix):
		case p.hasFailed():
			broken = append(broken, p.Name)
		case p.Status != passed:
			unfinished = append(unfinished, p.Name)
		}
	}
	winners := r.winners()
	switch {
	case len(broken) > 0:
		return fmt.Errorf("the suite failed, in %s", strings.Join(broken, ", "))
	case len(unfinished) > 0:
		return fmt.Errorf("the suite has not finished; run the kit for %s", strings.Join(unfinished, ", "))
	case len(winners) == 0:
		return errors.New("it has no winners: the tuning has not run, or no kernel beat its default")
	}
	for _, t := range r.tunings() {
		if name, won := winners[catalog.Key(t.Family, t.Class)]; won {
			family, err := kernel.Named(t.Family)
			if err != nil {
				return err
			}
			if !family.Has(name) {
				return fmt.Errorf("the catalog has no %s kernel named %q; the report is of revision %s", t.Family, name, r.Revision)
			}
		}
	}
	return nil
}

// mergeWinners keeps the classes that it has no winner for: the committed one was the default that nothing beat.
func mergeWinners(path, architecture string, winners map[string]string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var file catalog.Winners
	if err := json.Unmarshal(text, &file); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if file.Version != winnersVersion || file.Architectures == nil {
		return fmt.Errorf("%s is no file of winners of version %d", path, winnersVersion)
	}
	merged := map[string]string{}
	maps.Copy(merged, file.Architectures[architecture])
	maps.Copy(merged, winners)
	file.Architectures[architecture] = merged
	return writeJSON(path, file)
}

package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/scoria-gpu/scoria/models"
	"github.com/scoria-gpu/scoria/pipeline"
)

// modelFlags are those of every command that runs a model.
type modelFlags struct {
	name        string
	preparation pipeline.Preparation
}

func (f *modelFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.name, "model", "", "the model `M`: a path, or a Hugging Face name such as owner/name, which is downloaded once")
	flags.Var(&f.preparation, "prepare", "the `MODE` that says when programs are made: auto, startup or on_demand")
}

func (f *modelFlags) check() error {
	if f.name == "" {
		return errors.New("give a path or a Hugging Face name with --model")
	}
	return nil
}

// options are for the devices that are open, and show a download on the bar.
func (f *modelFlags) options(j *job) models.Options {
	return models.Options{
		Preparation: f.preparation,
		Group:       j.group,
		Progress:    func(file string, done, total int64) { j.progress.show("downloading "+file, done, total) },
	}
}

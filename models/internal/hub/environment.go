package hub

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	defaultEndpoint = "https://huggingface.co"
	defaultPatience = time.Minute
)

type environment struct {
	cache, endpoint, token string
	// offline is the variable that forbids downloads, if one does.
	offline        string
	withholdsToken bool
	// patience is how long the hub may stay silent.
	patience time.Duration
}

func readEnvironment() (environment, error) {
	env := environment{
		endpoint:       strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), defaultEndpoint), "/"),
		token:          strings.TrimSpace(os.Getenv("HF_TOKEN")),
		withholdsToken: isOn("HF_HUB_DISABLE_IMPLICIT_TOKEN"),
		patience:       defaultPatience,
	}
	if isOn("HF_HUB_OFFLINE") {
		env.offline = "HF_HUB_OFFLINE"
	} else if os.Getenv("HF_HUB_OFFLINE") == "" && isOn("TRANSFORMERS_OFFLINE") {
		env.offline = "TRANSFORMERS_OFFLINE"
	}
	if seconds := os.Getenv("HF_HUB_DOWNLOAD_TIMEOUT"); seconds != "" {
		var err error
		if env.patience, err = time.ParseDuration(seconds + "s"); err != nil || env.patience <= 0 {
			return env, fmt.Errorf("HF_HUB_DOWNLOAD_TIMEOUT is %q, not a positive number of seconds", seconds)
		}
	}
	// huggingface_hub uses ~/.cache on every system.
	home := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache"), "huggingface"))
	if env.withholdsToken {
		env.token = ""
	} else if path, err := expandHome(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(home, "token"))); err == nil && env.token == "" {
		saved, _ := os.ReadFile(path) // public models need none
		env.token = strings.TrimSpace(string(saved))
	}
	var err error
	env.cache, err = expandHome(cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), filepath.Join(home, "hub")))
	return env, err
}

func isOn(variable string) bool {
	return slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(os.Getenv(variable)))
}

func expandHome(path string) (string, error) {
	rest, ok := strings.CutPrefix(filepath.ToSlash(path)+"/", "~/")
	if !ok {
		return path, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("there is no folder to download into; set HF_HOME: %w", err)
	}
	return filepath.Join(home, rest), nil
}

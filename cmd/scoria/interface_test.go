package main

import (
	"encoding"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/scoria-gpu/scoria/internal/timing/benchmark"
)

const interfaceFile = "testdata/interface.txt"

var update = flag.Bool("update", false, "add new commands, flags and JSON fields to "+interfaceFile)

// printed lists what each command prints as JSON, alone or in an array. executeJSON holds real output to it.
var printed = map[string][]any{
	"advise":  {adviceReport{}},
	"bench":   {benchReport{}, benchmark.Problem{}},
	"chat":    {chatReport{}},
	"devices": {deviceReport{}},
	"doctor":  {examination{}},
	"embed": {embedReport{}, refusal{}, struct {
		Embeddings [][]float32 `json:"embeddings"`
	}{}},
	"generate": {generateReport{}, refusal{}},
	"kmeans":   {kmeansReport{}, refusal{}},
	"knn":      {knnReport{}, refusal{}},
	"rerank":   {rerankReport{}},
	"tune":     {tuneReport{}},
	"version":  {versionReport{}},
}

// fieldsOf returns the path and the kind of each value that encoding/json writes for a type.
func fieldsOf(t reflect.Type, path string) (lines []string) {
	kind := "integer"
	switch {
	case t.Implements(reflect.TypeFor[json.Marshaler]()):
		kind = t.Name() // its package tests its form
	case t.Kind() == reflect.String, t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		kind = "string"
	case t.Kind() == reflect.Pointer:
		return fieldsOf(t.Elem(), path)
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		return fieldsOf(t.Elem(), path+"[]")
	case t.Kind() == reflect.Map:
		return fieldsOf(t.Elem(), path+".*")
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.Anonymous && name == "" {
				lines = append(lines, fieldsOf(field.Type, path)...)
			} else if field.IsExported() && name != "-" {
				lines = append(lines, fieldsOf(field.Type, path+"."+name)...)
			}
		}
		return lines
	case t.Kind() == reflect.Bool:
		kind = "boolean"
	case t.Kind() == reflect.Float32, t.Kind() == reflect.Float64:
		kind = "number"
	}
	return []string{path + " " + kind}
}

func describe(command *cobra.Command) []string {
	name := command.Name()
	lines := []string{"usage: " + command.Use}
	command.Flags().VisitAll(func(f *pflag.Flag) {
		value, _ := pflag.UnquoteUsage(f)
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintf("%s --%s %s default %q", name, f.Name, value, f.DefValue)), " "))
		if f.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s -%s is --%s", name, f.Shorthand, f.Name))
		}
	})
	for _, value := range printed[name] {
		lines = append(lines, fieldsOf(reflect.TypeOf(value), name+" json ")...)
	}
	for _, child := range command.Commands() {
		lines = append(lines, describe(child)...)
	}
	return lines
}

func listedInterface(t *testing.T) []string {
	return strings.FieldsFunc(contents(t, interfaceFile), func(r rune) bool { return r == '\n' || r == '\r' })
}

func TestTheInterfaceOnlyGrows(t *testing.T) {
	listed, actual := listedInterface(t), describe(rootCommand())
	for _, line := range listed {
		assert.True(t, slices.Contains(actual, line), "this is gone or changed, which breaks users' scripts: %s", line)
	}
	if *update {
		all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(listed, actual))))
		require.NoError(t, os.WriteFile(interfaceFile, []byte(strings.Join(all, "\n")+"\n"), 0o644))
		return
	}
	for _, line := range actual {
		assert.True(t, slices.Contains(listed, line), "this is new; keep it for good with go test ./cmd/scoria -run Interface -update: %s", line)
	}
}

func TestCommandsAreAlike(t *testing.T) {
	for _, command := range rootCommand().Commands() {
		if command.Name() == "gen" { // whose results are files
			continue
		}
		assert.NotNil(t, command.Flags().Lookup("json"), command.Name())
		assert.NotEmpty(t, printed[command.Name()], command.Name())
	}
	for _, line := range describe(rootCommand()) {
		if words := strings.Fields(line); words[1] == "json" {
			assert.Regexp(t, `^(\.([a-z][a-z0-9_]*|\*)(\[\])*)+$`, words[2], "a field needs a tag in snake case: %s", line)
		}
	}
}

// assertFieldsAreListed finds a command that prints something other than printed says.
func assertFieldsAreListed(t *testing.T, command, output string) {
	t.Helper()
	listed := contents(t, interfaceFile)
	var missing []string
	var walk func(value any, path string)
	walk = func(value any, path string) {
		start := "\n" + command + " json " + path
		switch value := value.(type) {
		case []any:
			if path != "" {
				path += "[]"
			}
			for _, element := range value[:min(len(value), 6)] {
				walk(element, path)
			}
		case map[string]any:
			if !strings.Contains(listed, start+" ") && !strings.Contains(listed, start+".*") {
				for name, field := range value {
					walk(field, path+"."+name)
				}
			}
		default:
			if !slices.ContainsFunc([]string{" ", ".", "["}, func(next string) bool { return strings.Contains(listed, start+next) }) {
				missing = append(missing, path)
			}
		}
	}
	var value any
	require.NoError(t, json.Unmarshal([]byte(output), &value))
	walk(value, "")
	assert.Empty(t, missing, "%s prints fields that are not in %s", command, interfaceFile)
}

func TestVersion(t *testing.T) {
	var report versionReport
	executeJSON(t, &report, "version")
	for _, arg := range []string{"version", "--version"} {
		status, stdout, _ := execute(t.Context(), arg)
		assert.Zero(t, status)
		assert.Regexp(t, `^Scoria `+regexp.QuoteMeta(report.Version)+`, go.*, \w+/\w+\n$`, stdout)
	}
}

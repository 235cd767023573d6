// Command api compares the exported API of the module in the current folder with api.txt.
//
// Usage: api [-write [-force]]
//
// Without flags, any difference fails. -write records additions, and only with -force a break.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
)

const header = "# The exported API, written by make api. A line here is kept in every later release: see docs/contributing.md.\n"

var (
	errBreak      = errors.New("this breaks the API: these lines were removed or changed")
	errUnrecorded = errors.New("these lines are new: run make api if they are to be kept for good")
)

type options struct{ write, force bool }

func main() {
	var o options
	flag.BoolVar(&o.write, "write", false, "record the additions")
	flag.BoolVar(&o.force, "force", false, "with -write, record a break too")
	flag.Parse()
	if err := run("api.txt", o); err != nil {
		fmt.Fprintln(os.Stderr, "api:", err)
		os.Exit(1)
	}
}

func run(file string, o options) error {
	recorded, err := readLines(file)
	if err != nil && (!o.write || !o.force) {
		return err
	}
	packages, err := loadPublicPackages()
	if err != nil {
		return err
	}
	current, err := describe(packages)
	if err != nil {
		return err
	}
	broken := listed(errBreak, without(without(recorded, current), narrowed(current)))
	if o.write && (broken == nil || o.force) {
		return os.WriteFile(file, []byte(header+strings.Join(current, "\n")+"\n"), 0o644)
	}
	return errors.Join(broken, listed(errUnrecorded, without(current, recorded)))
}

// narrowed returns what some lines said when they took only numbers. Taking any type instead breaks no program.
func narrowed(lines []string) (earlier []string) {
	for _, line := range lines {
		earlier = append(earlier, strings.Replace(line, "[T any]", "[T memory.Element]", 1))
	}
	return earlier
}

func readLines(file string) ([]string, error) {
	text, err := os.ReadFile(file)
	lines := strings.Split(string(text), "\n")
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" || line[0] == '#' }), err
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

// listed returns err with the lines below it, or nil if there are none.
func listed(err error, lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	return fmt.Errorf("%w\n\t%s", err, strings.Join(lines, "\n\t"))
}

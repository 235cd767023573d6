// Command cards compiles the built-in kernels with Mesa's drivers for real cards, and holds
// their machine code to bars that ggml's sets. Start it with run.sh; docs/cards.md describes it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/pflag"
)

type options struct {
	cards, choices            []string
	cases, keep               string
	jobs                      int
	list, record              bool
	root, ggml, cache, worker string
	// random is the folder of the random kernels in Go.
	random string
}

func main() {
	var o options
	pflag.StringSliceVar(&o.cards, "cards", nil, "the cards, with commas between (default all)")
	pflag.StringVar(&o.cases, "cases", "", "a regular expression that the cases' names must match")
	pflag.BoolVar(&o.list, "list", false, "print the cases' names, and run none")
	pflag.StringArrayVar(&o.choices, "choose", nil, "KEY=KERNEL, such as ops/matmul/=NAME, as for Runtime.Choose; may be repeated")
	pflag.StringVar(&o.keep, "keep", "", "a folder for the machine code of both sides")
	pflag.IntVar(&o.jobs, "jobs", 2, "how many cards to do at a time")
	pflag.BoolVar(&o.record, "record", false, "write the bars that this run misses to bench/cards/missed.txt")
	pflag.StringVar(&o.root, "root", "", "the repository; run.sh sets it")
	pflag.StringVar(&o.ggml, "ggml", "", "the program from bench/peers/ggml.c; run.sh sets it")
	pflag.StringVar(&o.cache, "cache", "", "a folder that keeps ggml's kernels; run.sh sets it")
	pflag.StringVar(&o.worker, "worker", "", "be the process that has the card, and write to this file")
	pflag.StringVar(&o.random, "random", "", "the folder of the random kernels, for a worker")
	pflag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := o.run(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "cards:", err)
		os.Exit(1)
	}
}

func (o *options) run(ctx context.Context) (err error) {
	if o.worker == "" {
		if o.random, err = os.MkdirTemp("", "random"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(o.random)) }()
	}
	chosen, cases, err := o.selection()
	switch {
	case err != nil:
		return err
	case o.list:
		for _, t := range cases {
			fmt.Println(t.name)
		}
		return nil
	case o.worker != "":
		return work(ctx, chosen[0], cases, o.choices, o.worker)
	case o.root == "" || o.ggml == "" || o.cache == "":
		return errors.New("start it with bench/cards/run.sh, which builds ggml's side")
	case o.record && len(o.choices) > 0:
		return errors.New("--record is for the default kernels, so it does not go with --choose")
	}
	if slices.ContainsFunc(cases, func(t testCase) bool { return t.name == randomCase }) {
		if err := o.generateRandom(ctx); err != nil {
			return err
		}
	}
	path := filepath.Join(o.root, "bench", "cards", "missed.txt")
	misses, err := readKnown(path)
	if err != nil {
		return err
	}
	results, err := o.measureAll(ctx, chosen, cases, misses)
	fmt.Print("\n", summary(chosen, results))
	isWhole := len(o.cards) == 0 && o.cases == ""
	if isWhole && err == nil {
		err = checkFamiliesReached(results)
	}
	if o.record && err == nil {
		if isWhole {
			clear(misses) // of cases that are gone, too
		}
		misses.update(results)
		return misses.write(path)
	}
	return errors.Join(err, breaks(results, misses))
}

func (o *options) selection() (chosen []card, cases []testCase, err error) {
	var names []string
	for _, c := range cards {
		if names = append(names, c.name); len(o.cards) == 0 || slices.Contains(o.cards, c.name) {
			chosen = append(chosen, c)
		}
	}
	for _, name := range o.cards {
		if !slices.Contains(names, name) {
			return nil, nil, fmt.Errorf("no card is named %q: choose from %s", name, strings.Join(names, ", "))
		}
	}
	for _, choice := range o.choices {
		if err := checkChoice(choice); err != nil {
			return nil, nil, err
		}
	}
	pattern, err := regexp.Compile(o.cases)
	if err != nil {
		return nil, nil, fmt.Errorf("--cases: %w", err)
	}
	if cases = slices.DeleteFunc(append(allCases(), o.goCases()...), func(t testCase) bool { return !pattern.MatchString(t.name) }); len(cases) == 0 {
		return nil, nil, fmt.Errorf("no case matches %q: --list shows them", o.cases)
	}
	return chosen, cases, nil
}

// measureAll prints each card when it is done.
func (o *options) measureAll(ctx context.Context, chosen []card, cases []testCase, misses known) (all []result, err error) {
	var mu sync.Mutex
	var running sync.WaitGroup
	places := make(chan struct{}, max(o.jobs, 1))
	for _, c := range chosen {
		places <- struct{}{}
		running.Go(func() {
			results, cardErr := o.measure(ctx, c, cases)
			<-places
			mu.Lock()
			defer mu.Unlock()
			fmt.Print(cardHeading(c))
			for _, r := range results {
				if fmt.Print(r.describe(misses)); r.failure != "" {
					cardErr = errors.Join(cardErr, fmt.Errorf("%s failed", r.testCase.name))
				}
			}
			if all = append(all, results...); cardErr != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", c.name, cardErr))
			}
		})
	}
	running.Wait()
	return all, err
}

func (o *options) measure(ctx context.Context, c card, cases []testCase) (results []result, err error) {
	scratch, err := os.MkdirTemp("", "cards")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	theirs, err := o.theirs(ctx, c, cases, scratch)
	if err != nil {
		return nil, err
	}
	ours, err := o.ours(ctx, c, cases, scratch)
	for i, own := range ours {
		t := cases[i]
		r := result{card: c, testCase: t, failure: own.Failure, ours: readSide(c, t, own.Kernels, false), theirs: readSide(c, t, theirs[i].Kernels, true)}
		if r.failure == "" && len(r.ours) == 0 {
			r.failure = "it ran no kernel"
		}
		if r.failure == "" {
			r.verdicts = judge(c, t, r.ours, r.theirs)
		}
		results, err = append(results, r), errors.Join(err, o.keepCode(r))
	}
	return results, err
}

func (o *options) keepCode(r result) error {
	if o.keep == "" {
		return nil
	}
	folder := filepath.Join(o.keep, r.card.name)
	err := os.MkdirAll(folder, 0o777)
	for who, s := range map[string]side{"ours": r.ours, "ggml": r.theirs} {
		for i, k := range s {
			err = errors.Join(err, os.WriteFile(filepath.Join(folder, fmt.Sprintf("%s.%s%d.txt", r.testCase.name, who, i)), []byte(k.listing()), 0o666))
		}
	}
	return err
}

// breaks is an error if a bar is missed that the list does not have, or by clearly more.
func breaks(results []result, misses known) error {
	var all []string
	for _, r := range results {
		for _, v := range r.verdicts {
			if misses.statusOf(r.key(v.bar), v) == broken {
				all = append(all, fmt.Sprint(r.card.name, " ", r.testCase.name, " ", v.bar))
			}
		}
	}
	if len(all) == 0 {
		return nil
	}
	return fmt.Errorf("%d bars are BROKEN, such as: %s", len(all), strings.Join(all[:min(len(all), 5)], "; "))
}

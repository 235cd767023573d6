package main

import (
	"fmt"
	"slices"
	"strings"

	builtin "github.com/scoria-gpu/scoria/internal/kernel"
	"github.com/scoria-gpu/scoria/internal/kernel/catalog"
)

// checkFamiliesReached fails if the catalog has a family that no case ran on any card.
func checkFamiliesReached(results []result) error {
	var left []string
	for _, family := range builtin.Families() {
		isOfFamily := func(k counts) bool { return family.Has(k.Name) }
		if !slices.ContainsFunc(results, func(r result) bool { return slices.ContainsFunc(r.ours, isOfFamily) }) {
			left = append(left, family.Name)
		}
	}
	if len(left) > 0 {
		return fmt.Errorf("no case runs a kernel of %s: add one to bench/cards or internal/timing/benchmark", strings.Join(left, ", "))
	}
	return nil
}

// checkChoice is needed because the catalog ignores a choice that it does not know.
func checkChoice(choice string) error {
	key, name, _ := strings.Cut(choice, "=")
	var keys []string
	for _, family := range builtin.Families() {
		if keys = append(keys, catalog.Key(family.Name, "")); !strings.HasPrefix(key, keys[len(keys)-1]) {
			continue
		}
		if !family.Has(name) {
			return fmt.Errorf("--choose: the family %s has no kernel %q; it has %v", family.Name, name, family.Kernels)
		}
		return nil
	}
	return fmt.Errorf("--choose: %q is not KEY=KERNEL with a key that starts with one of %s", choice, strings.Join(keys, ", "))
}

package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scoria-gpu/scoria/bench/cards/internal/isa"
)

// result is a case on a card.
type result struct {
	card         card
	testCase     testCase
	ours, theirs side
	verdicts     []verdict
	failure      string
}

func (r result) key(bar string) barKey { return barKey{r.card.name, r.testCase.name, bar} }

const kernelColumns = "  %-4s %-46s %9s %5s %6s %5s %6s %6s %7s %7s  %s\n"

func cardHeading(c card) string {
	return fmt.Sprintf("\n== %s\n"+kernelColumns, c.name, "", "kernel", "workgroup", "regs", "spills", "local", "shared", "occup.",
		"instr.", "bytes", "one turn of the main loop; instr. and bytes are for each multiply-add")
}

func (r result) describe(k known) string {
	var text strings.Builder
	text.WriteString(r.testCase.name + "\n")
	for i, n := range r.ours {
		text.WriteString(n.row("ours", i == 0 && r.testCase.hasMainLoop()))
	}
	if len(r.theirs) > 0 {
		text.WriteString(r.theirs[0].row("ggml", true))
	}
	if r.failure != "" {
		fmt.Fprintf(&text, "       FAILED: %s\n", r.failure)
	}
	var passed []string
	for _, v := range r.verdicts {
		switch s := k.statusOf(r.key(v.bar), v); {
		case s == met && (v.bar == noSpills || v.bar == matrixUnits || v.bar == occupancy):
			passed = append(passed, v.bar)
		case s == met:
			passed = append(passed, fmt.Sprintf("%s %.2f×", v.bar, v.ratio))
		case v.unmeasured != "":
			fmt.Fprintf(&text, "       %s %s: not measured: %s\n", s, v.bar, v.unmeasured)
		default:
			fmt.Fprintf(&text, "       %s %s %.2f×: %s\n", s, v.bar, v.ratio, v.detail)
		}
	}
	if len(passed) > 0 {
		fmt.Fprintf(&text, "       met: %s\n", strings.Join(passed, ", "))
	}
	return text.String()
}

func (n counts) row(who string, isMain bool) string {
	local := fmt.Sprint(n.localBytes)
	if n.localBytes == 0 && n.localAccesses > 0 {
		local = "some"
	}
	instructions, bytes, mix := "", "", ""
	if isMain && n.useful > 0 {
		instructions, bytes, mix = fmt.Sprintf("%.3g", n.instructions()), fmt.Sprintf("%.3g", n.bytes()), n.mix()
	}
	return strings.TrimRight(fmt.Sprintf(kernelColumns, who, n.Name, fmt.Sprint(n.Invocations, "/", n.Subgroup), fmt.Sprint(n.registers),
		fmt.Sprint(n.spills), local, fmt.Sprint(n.Shared), fmt.Sprintf("%.3g", n.occupancy), instructions, bytes, mix), " \n") + "\n"
}

func (n counts) mix() string {
	var parts []string
	for kind, count := range n.loop.Counts {
		if count > 0 {
			parts = append(parts, fmt.Sprint(isa.Kind(kind), " ", count))
		}
	}
	text := fmt.Sprintf("%g multiply-adds an invocation: %s", n.useful/float64(n.Subgroup), strings.Join(parts, ", "))
	if len(n.loop.Inner) > 0 {
		text += "; inner loops"
		for _, trips := range n.loop.Inner {
			text += " ×" + strings.Replace(fmt.Sprint(" ", trips), " 0", " ?", 1)[1:]
		}
	}
	if n.loop.IsNested {
		text += "; inside a loop that is left out"
	}
	return text
}

// listing is a kernel's file under --keep.
func (k kernel) listing() string {
	var text strings.Builder
	fmt.Fprintf(&text, "; %s\n; constants %v\n", k.Name, k.Constants)
	for _, name := range slices.Sorted(maps.Keys(k.Figures)) {
		fmt.Fprintf(&text, "; %s: %.0f\n", name, k.Figures[name])
	}
	return text.String() + k.Code
}

// summary is a Markdown table, with how many cases meet each bar, and for counts, their median ratio to ggml's.
func summary(chosen []card, results []result) string {
	text := "| Card | " + strings.Join(barNames, " | ") + " |\n|---" + strings.Repeat("|---", len(barNames)) + "|\n"
	for _, c := range chosen {
		text += "| `" + c.name + "` |"
		for _, bar := range barNames {
			var verdicts []verdict
			for _, r := range results {
				if i := slices.IndexFunc(r.verdicts, func(v verdict) bool { return v.bar == bar }); r.card.name == c.name && i >= 0 {
					verdicts = append(verdicts, r.verdicts[i])
				}
			}
			text += summaryCell(bar, verdicts) + " |"
		}
		text += "\n"
	}
	return text
}

func summaryCell(bar string, verdicts []verdict) string {
	if len(verdicts) == 0 {
		return ""
	}
	total, passed := len(verdicts), 0
	for _, v := range verdicts {
		if v.isMet {
			passed++
		}
	}
	cell := fmt.Sprintf(" %d/%d", passed, total)
	measured := slices.DeleteFunc(verdicts, func(v verdict) bool { return v.unmeasured != "" })
	if len(measured) > 0 && (bar == instructions || bar == loadedBytes || bar == perWeight || bar == otherArithmetic) {
		slices.SortFunc(measured, func(a, b verdict) int { return cmp.Compare(a.ratio, b.ratio) })
		cell += fmt.Sprintf(", %.2f×", measured[len(measured)/2].ratio)
	}
	if len(measured) < total {
		cell += fmt.Sprintf(", %d unmeasured", total-len(measured))
	}
	return cell
}

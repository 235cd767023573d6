package main

import (
	"fmt"
	"go/token"
	"slices"
	"strings"
)

// signature is a command in Go's terms.
type signature struct {
	cName, name   string
	params        string // with types
	names         []string
	words         []string // each argument as a machine word
	pointers      []string
	result        string
	returnsResult bool
}

func (g *generator) signature(cName string) signature {
	c := g.commands[cName]
	s := signature{cName: cName, name: strings.TrimPrefix(cName, "vk"), returnsResult: c.Prototype.Type == "VkResult"}
	if c.Prototype.Type != "void" {
		s.result = g.goType(c.Prototype)
	}
	for _, p := range c.Params {
		if token.IsKeyword(p.Name) {
			p.Name += "Of"
		}
		s.params += p.Name + " " + g.goType(p) + ", "
		s.names = append(s.names, p.Name)
		if strings.Contains(p.Text, "*") {
			s.words = append(s.words, "address(unsafe.Pointer("+p.Name+"))")
			s.pointers = append(s.pointers, p.Name)
		} else {
			s.words = append(s.words, "uintptr("+p.Name+")")
		}
	}
	return s
}

func (g *generator) calls() string {
	var b strings.Builder
	b.WriteString("import (\n\"runtime\"\n\"sync/atomic\"\n\"unsafe\"\n)\n\n")
	for _, t := range tables {
		var all []signature
		for _, name := range t.commands {
			all = append(all, g.signature(name))
		}
		writeTable(&b, t, all)
		writeLoad(&b, t, all)
		writeIntercept(&b, t, all)
		writeTally(&b, t, all)
	}
	return b.String()
}

func writeTable(b *strings.Builder, t table, all []signature) {
	fmt.Fprintf(b, "// %s are the calls that %s. One that the driver lacks is nil.\ntype %[1]s struct {\n", t.name, t.doc)
	for _, s := range all {
		fmt.Fprintf(b, "%s func(%s) %s\n", s.name, s.params, s.result)
	}
	b.WriteString("}\n\n")
}

func writeLoad(b *strings.Builder, t table, all []signature) {
	fmt.Fprintf(b, "func (c *%s) load(lookup func(string) uintptr) {\n", t.name)
	for _, s := range all {
		fmt.Fprintf(b, "if fn := lookup(%q); fn != 0 {\nc.%s = func(%s) %s {\n", s.cName, s.name, s.params, s.result)
		if s.result != "" {
			b.WriteString("r := ")
		}
		caller := "call"
		if slices.Contains(solitary, s.cName) {
			caller = "callAlone"
		}
		fmt.Fprintf(b, "%s(fn, %s)\n", caller, strings.Join(s.words, ", "))
		for _, p := range s.pointers {
			fmt.Fprintf(b, "runtime.KeepAlive(%s)\n", p)
		}
		if s.result != "" {
			fmt.Fprintf(b, "return %s(r)\n", s.result)
		}
		b.WriteString("}\n}\n")
	}
	b.WriteString("}\n\n")
}

func writeIntercept(b *strings.Builder, t table, all []signature) {
	b.WriteString("// Intercept asks before ahead of every call that can fail. Any answer but Success replaces the call.\n")
	fmt.Fprintf(b, "func (c *%s) Intercept(before func(call string) Result) {\n", t.name)
	for _, s := range all {
		if s.returnsResult {
			fmt.Fprintf(b, "if next := c.%s; next != nil {\nc.%[1]s = func(%s) Result {\n", s.name, s.params)
			fmt.Fprintf(b, "if r := before(%q); r != Success {\nreturn r\n}\n", s.cName)
			fmt.Fprintf(b, "return next(%s)\n}\n}\n", strings.Join(s.names, ", "))
		}
	}
	b.WriteString("}\n\n")
}

// writeTally leaves out descriptor sets and command buffers, which end with their pools.
func writeTally(b *strings.Builder, t table, all []signature) {
	b.WriteString("// Tally adds one to live for every object that is made, and takes one off for every object destroyed.\n")
	fmt.Fprintf(b, "func (c *%s) Tally(live *atomic.Int64) {\n", t.name)
	for _, s := range all {
		var body string
		switch next := "next(" + strings.Join(s.names, ", ") + ")"; {
		case strings.HasPrefix(s.name, "Create"), s.name == "AllocateMemory":
			body = "r := " + next + "\nif r == Success {\nlive.Add(1)\n}\nreturn r"
		case strings.HasPrefix(s.name, "Destroy"), s.name == "FreeMemory":
			handle := s.names[len(s.names)-2] // the allocator is last
			body = "if " + handle + " != 0 {\nlive.Add(-1)\n}\n" + next
		default:
			continue
		}
		fmt.Fprintf(b, "if next := c.%s; next != nil {\nc.%[1]s = func(%s) %s {\n%s\n}\n}\n", s.name, s.params, s.result, body)
	}
	b.WriteString("}\n\n")
}

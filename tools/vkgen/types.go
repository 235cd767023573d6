package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

var primitives = map[string]string{
	"char": "byte", "float": "float32", "double": "float64", "size_t": "uintptr", "int32_t": "int32", "int64_t": "int64",
	"uint8_t": "uint8", "uint32_t": "uint32", "uint64_t": "uint64",
	"VkBool32": "uint32", "VkDeviceSize": "uint64", "VkDeviceAddress": "uint64",
}

type generator struct {
	*registry
	reached map[string]bool
}

func newGenerator(r *registry) (*generator, error) {
	g := &generator{registry: r, reached: map[string]bool{}}
	pending := slices.Clone(extraTypes)
	for _, t := range tables {
		for _, name := range t.commands {
			c, ok := r.commands[name]
			if !ok {
				return nil, fmt.Errorf("the registry has no command %s", name)
			}
			for _, d := range append(c.Params, c.Prototype) {
				pending = append(pending, d.Type)
			}
		}
	}
	for ; len(pending) > 0; pending = pending[1:] {
		name := g.canonical(pending[0])
		if g.reached[name] || primitives[name] != "" || name == "void" || slices.Contains(opaque, name) {
			continue
		}
		t, ok := r.types[name]
		if !ok {
			return nil, fmt.Errorf("the registry has no type %s", name)
		}
		g.reached[name] = true
		for _, m := range t.Members {
			pending = append(pending, m.Type)
		}
	}
	return g, nil
}

// canonical gives a set of flags and its single bits one Go type.
func (g *generator) canonical(name string) string {
	return strings.Replace(name, "FlagBits", "Flags", 1)
}

func (g *generator) reachedTypes() []typeEntry {
	var all []typeEntry
	for _, name := range slices.Sorted(maps.Keys(g.reached)) {
		all = append(all, g.registry.types[name])
	}
	return all
}

func typeName(c string) string { return strings.TrimPrefix(c, "Vk") }

func fieldName(c string) string { return strings.ToUpper(c[:1]) + c[1:] }

func constantName(c string) string {
	words := strings.Split(c, "_")[1:]
	for i, w := range words {
		if !slices.Contains([]string{"KHR", "EXT", "AMD", "NV", "ID", "GPU", "CPU"}, w) {
			words[i] = w[:1] + strings.ToLower(w[1:])
		}
	}
	return strings.Join(words, "")
}

func (g *generator) goType(d declaration) string {
	stars := strings.Count(d.Text, "*")
	base := cmp.Or(primitives[d.Type], typeName(g.canonical(d.Type)))
	switch {
	case d.Type == "void" || slices.Contains(opaque, d.Type):
		base, stars = "unsafe.Pointer", stars-1
	case strings.HasPrefix(d.Type, "PFN_"):
		base = "uintptr"
	}
	if strings.Contains(d.Text, "[") {
		return "[" + cmp.Or(g.values[d.Length], digits.FindString(d.Text)) + "]" + base
	}
	return strings.Repeat("*", stars) + base
}

// constantsOf lists an enum's values. Structure types appear only in the tag methods.
func (g *generator) constantsOf(t typeEntry) []string {
	if t.Name == "VkStructureType" {
		return nil
	}
	return g.enums[cmp.Or(t.Requires, t.Name)]
}

func (g *generator) types() string {
	var b strings.Builder
	b.WriteString("import (\n\"structs\"\n\"unsafe\"\n)\n\n")
	for _, t := range g.reachedTypes() {
		switch t.Category {
		case "handle":
			fmt.Fprintf(&b, "type %s uint64\n\n", typeName(t.Name))
		case "bitmask":
			g.writeEnum(&b, t, "uint32")
		case "enum":
			g.writeEnum(&b, t, "int32")
		case "struct":
			g.writeStruct(&b, t)
		case "union": // the size is among the layout's facts, so a test refuses one that is not a word
			fmt.Fprintf(&b, "type %s uint64\n\n", typeName(t.Name))
		}
	}
	b.WriteString("var resultNames = map[Result]string{\n")
	for _, c := range g.enums["VkResult"] {
		fmt.Fprintf(&b, "%s: %q,\n", constantName(c), c)
	}
	return b.String() + "}\n"
}

func (g *generator) writeEnum(b *strings.Builder, t typeEntry, underlying string) {
	fmt.Fprintf(b, "type %s %s\n\n", typeName(t.Name), underlying)
	if len(g.constantsOf(t)) == 0 {
		return
	}
	b.WriteString("const (\n")
	for _, c := range g.constantsOf(t) {
		fmt.Fprintf(b, "%s %s = %s\n", constantName(c), typeName(t.Name), g.values[c])
	}
	b.WriteString(")\n\n")
}

func (g *generator) writeStruct(b *strings.Builder, t typeEntry) {
	fmt.Fprintf(b, "type %s struct {\n_ structs.HostLayout\n", typeName(t.Name))
	for _, m := range t.Members {
		fmt.Fprintf(b, "%s %s\n", fieldName(m.Name), g.goType(m))
	}
	b.WriteString("}\n\n")
	if tag := t.Members[0].Values; tag != "" {
		fmt.Fprintf(b, "func (*%s) tag() StructureType { return %s }\n\n", typeName(t.Name), g.values[tag])
	}
}

// layoutFacts pairs C expressions with the values that Go gives them.
func (g *generator) layoutFacts() string {
	var b strings.Builder
	b.WriteString("import \"unsafe\"\n\nvar layoutFacts = []fact{\n")
	add := func(c, value string) { fmt.Fprintf(&b, "{%q, int64(%s)},\n", c, value) }
	for _, t := range g.reachedTypes() {
		if t.Category == "funcpointer" {
			continue
		}
		name := typeName(t.Name)
		add("sizeof("+t.Name+")", "unsafe.Sizeof(*new("+name+"))")
		for _, c := range g.constantsOf(t) {
			add(c, constantName(c))
		}
		if t.Category == "union" {
			continue
		}
		for _, m := range t.Members {
			add("offsetof("+t.Name+", "+m.Name+")", "unsafe.Offsetof("+name+"{}."+fieldName(m.Name)+")")
			if m.Values != "" {
				add(m.Values, "new("+name+").tag()")
			}
		}
	}
	return b.String() + "}\n"
}

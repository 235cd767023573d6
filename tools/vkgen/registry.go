package main

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// declaration is a struct member, a parameter or a prototype.
type declaration struct {
	API    string `xml:"api,attr"`
	Values string `xml:"values,attr"`
	Type   string `xml:"type"`
	Name   string `xml:"name"`
	Length string `xml:"enum"`
	Text   string `xml:",chardata"` // the C punctuation around type and name
}

type typeEntry struct {
	API       string        `xml:"api,attr"`
	Category  string        `xml:"category,attr"`
	NameAttr  string        `xml:"name,attr"`
	Name      string        `xml:"name"`
	Base      string        `xml:"type"`
	Requires  string        `xml:"requires,attr"`
	Members   []declaration `xml:"member"`
	Prototype declaration   `xml:"proto"`
	Text      string        `xml:",chardata"`
}

type enumValue struct {
	API       string `xml:"api,attr"`
	Name      string `xml:"name,attr"`
	Value     string `xml:"value,attr"`
	Bit       string `xml:"bitpos,attr"`
	Offset    string `xml:"offset,attr"`
	Extension string `xml:"extnumber,attr"`
	Direction string `xml:"dir,attr"`
	Extends   string `xml:"extends,attr"`
	Alias     string `xml:"alias,attr"`
}

type command struct {
	API       string        `xml:"api,attr"`
	Prototype declaration   `xml:"proto"`
	Params    []declaration `xml:"param"`
}

// addition is a core version or an extension.
type addition struct {
	API    string      `xml:"api,attr"`
	Name   string      `xml:"name,attr"`
	Number string      `xml:"number,attr"`
	Values []enumValue `xml:"require>enum"`
}

type document struct {
	Types []typeEntry `xml:"types>type"`
	Enums []struct {
		Name   string      `xml:"name,attr"`
		Values []enumValue `xml:"enum"`
	} `xml:"enums"`
	Commands   []command  `xml:"commands>command"`
	Versions   []addition `xml:"feature"`
	Extensions []addition `xml:"extensions>extension"`
}

type registry struct {
	headerVersion string
	types         map[string]typeEntry
	commands      map[string]command
	values        map[string]string   // every constant, as a Go expression
	enums         map[string][]string // the selected constants of each enum
}

var digits = regexp.MustCompile(`\d+`)

// forVulkan is false for the entries of Vulkan SC, which shares the file.
func forVulkan(api string) bool {
	return api == "" || slices.Contains(strings.Split(api, ","), "vulkan")
}

func vulkanOnly(all []declaration) []declaration {
	return slices.DeleteFunc(all, func(d declaration) bool { return !forVulkan(d.API) })
}

func readRegistry(path string) (*registry, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var doc document
	if err := xml.Unmarshal(data, &doc); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r := &registry{
		types: map[string]typeEntry{}, commands: map[string]command{},
		values: map[string]string{}, enums: map[string][]string{},
	}
	for _, t := range doc.Types {
		if forVulkan(t.API) {
			t.Name = cmp.Or(t.NameAttr, t.Name, t.Prototype.Name)
			t.Members = vulkanOnly(t.Members)
			r.types[t.Name] = t
		}
	}
	r.headerVersion = digits.FindString(r.types["VK_HEADER_VERSION"].Text)
	for _, c := range doc.Commands {
		if forVulkan(c.API) {
			c.Params = vulkanOnly(c.Params)
			r.commands[c.Prototype.Name] = c
		}
	}
	for _, group := range doc.Enums {
		for _, v := range group.Values {
			r.addValue(group.Name, v, "", true)
		}
	}
	for _, a := range slices.Concat(doc.Versions, doc.Extensions) {
		isCore := a.API != "" && forVulkan(a.API)
		for _, v := range a.Values {
			r.addValue(v.Extends, v, a.Number, isCore || slices.Contains(extensions, a.Name))
		}
	}
	return r, nil
}

func (r *registry) addValue(enum string, v enumValue, extension string, selected bool) {
	if enum == "" || v.Alias != "" || !forVulkan(v.API) {
		return
	}
	switch {
	case v.Bit != "":
		r.values[v.Name] = "1 << " + v.Bit
	case v.Offset != "":
		// Each extension owns a thousand values, from one billion up.
		number, _ := strconv.Atoi(cmp.Or(v.Extension, extension))
		offset, _ := strconv.Atoi(v.Offset)
		r.values[v.Name] = v.Direction + strconv.Itoa(1e9+(number-1)*1000+offset)
	default:
		r.values[v.Name] = v.Value
	}
	if selected && !slices.Contains(r.enums[enum], v.Name) {
		r.enums[enum] = append(r.enums[enum], v.Name)
	}
}

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// kernel is what a driver said of one pipeline.
type kernel struct {
	Name                          string
	Constants                     map[int]uint32
	Figures                       map[string]float64
	Subgroup, Invocations, Shared int
	Code                          string
}

// layerLog follows what layer/statistics.c writes.
type layerLog struct {
	card    card
	folder  string
	offset  int64
	kernels map[int]*kernel
}

func newLayerLog(c card, folder string) *layerLog {
	return &layerLog{card: c, folder: folder, kernels: map[int]*kernel{}}
}

// bound returns the kernels that were bound since the last call. A failed compilation is an error.
func (l *layerLog) bound() (all []kernel, err error) {
	file, err := os.Open(filepath.Join(l.folder, "events"))
	if err != nil {
		return nil, fmt.Errorf("the statistics layer wrote nothing: %w", err)
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	var numbers []int
	lines := bufio.NewScanner(io.NewSectionReader(file, l.offset, 1<<62))
	for lines.Scan() {
		l.offset += int64(len(lines.Bytes())) + 1
		first, rest, _ := strings.Cut(lines.Text(), " ")
		event, detail, _ := strings.Cut(rest, " ")
		number, _ := strconv.Atoi(first)
		if l.kernels[number] == nil {
			l.kernels[number] = &kernel{Constants: map[int]uint32{}, Figures: map[string]float64{}}
		}
		if event == "bound" && !slices.Contains(numbers, number) {
			numbers = append(numbers, number)
		}
		err = errors.Join(err, l.kernels[number].note(event, detail))
	}
	for _, number := range numbers {
		k := l.kernels[number]
		if k.Invocations == 0 {
			listing, readErr := os.ReadFile(filepath.Join(l.folder, fmt.Sprint(number, ".txt")))
			err = errors.Join(err, readErr, k.read(l.card.compiler, string(listing)))
		}
		all = append(all, *k)
	}
	return all, errors.Join(err, lines.Err())
}

func (k *kernel) note(event, detail string) (err error) {
	switch event {
	case "failed":
		return fmt.Errorf("a pipeline did not compile: VkResult %s", detail)
	case "name":
		k.Name = detail
	case "subgroup":
		k.Subgroup, err = strconv.Atoi(detail)
	case "figure":
		value, name, _ := strings.Cut(detail, " ")
		k.Figures[name], err = strconv.ParseFloat(value, 64)
	case "constant":
		var id int
		var value uint32
		_, err = fmt.Sscan(detail, &id, &value)
		k.Constants[id] = value
	}
	return err
}

// Every driver's listing starts with NIR, Mesa's common form.
var (
	workgroupSize = regexp.MustCompile(`\nworkgroup_size: (\d+), (\d+), (\d+)`)
	sharedSize    = regexp.MustCompile(`^shared_size: (\d+)`)
	appleCode     = regexp.MustCompile(`^ *[0-9a-f]+: [0-9a-f]+ `)
)

func (k *kernel) read(c *compiler, listing string) error {
	size := workgroupSize.FindStringSubmatch(listing)
	if size == nil || k.Subgroup == 0 {
		return fmt.Errorf("the driver gave no workgroup or subgroup size for %s", k.Name)
	}
	k.Invocations = 1
	for _, text := range size[1:] {
		n, _ := strconv.Atoi(text)
		k.Invocations *= n
	}
	var code strings.Builder
	section := ""
	for line := range strings.Lines(listing) {
		if name, isHeading := strings.CutPrefix(line, "=== "); isHeading {
			section = strings.TrimSpace(name)
		} else if section == c.section && (section != "" || appleCode.MatchString(line)) {
			code.WriteString(line)
		} else if m := sharedSize.FindStringSubmatch(line); m != nil {
			n, _ := strconv.Atoi(m[1])
			k.Shared = max(k.Shared, n)
		}
	}
	k.Code = code.String()
	for _, name := range append([]string{c.registers, c.local}, c.spills...) {
		if _, isGiven := k.Figures[name]; name != "" && !isGiven {
			return fmt.Errorf("the driver no longer has a statistic named %q", name)
		}
	}
	return nil
}

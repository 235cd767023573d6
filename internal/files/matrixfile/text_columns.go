package matrixfile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"
)

type columnRole uint8

const (
	columnData columnRole = iota
	columnIgnored
	columnSpacer // has no name and must stay empty
)

// assignRoles decides which columns are read.
func (t *table) assignRoles(ignore []string) error {
	t.roles = make([]columnRole, t.width)
	for _, wanted := range ignore {
		if err := t.ignore(wanted); err != nil {
			return err
		}
	}
	var ignored, spacers []string
	for column, role := range t.roles {
		name := t.name(column)
		switch {
		case role == columnIgnored:
			ignored = append(ignored, t.describe(column))
		case name == "" && len(t.body) > 1 && countKind(t.body, column, cellValue)+countKind(t.body, column, cellText) == 0:
			t.roles[column] = columnSpacer
			spacers = append(spacers, t.describe(column))
		// pandas calls the index "Unnamed: 0" once it has read it back.
		case column == 0 && t.names != nil && name == "", name == "Unnamed: 0":
			t.roles[column] = columnIgnored
			t.note("Left out column %d as a row index, since it has no name.", column+1)
		case t.countsRows(column):
			t.note("Kept %s, which looks like row numbers; use --ignore %d to leave it out.", t.describe(column), column+1)
		}
	}
	if len(ignored) > 0 {
		t.note("Ignored %s.", list(ignored))
	}
	if len(spacers) > 0 {
		t.note("Left out the empty %s.", list(spacers))
	}
	if !slices.Contains(t.roles, columnData) {
		return errors.New("no column is left to read; pass fewer to --ignore")
	}
	return nil
}

// countsRows recognises an id in the first column, which would outweigh the
// real columns in any distance.
func (t *table) countsRows(column int) bool {
	const tellingRows = 10
	if column > 0 || t.width == 1 || len(t.body) < tellingRows {
		return false
	}
	first, _ := strconv.Atoi(t.body[0].cells[0])
	return countsRowsFrom(t.body, first)
}

// ignore leaves out the columns with the given name or number.
func (t *table) ignore(wanted string) error {
	wanted = strings.TrimSpace(wanted)
	named := t.columnsNamed(wanted)
	position, err := strconv.Atoi(wanted)
	isPosition := err == nil && position >= 1 && position <= max(t.width, t.body[0].padded)
	switch {
	case isPosition && len(named) > 0 && !slices.Contains(named, position-1):
		// Only a number can reach every column of a header like 0,1,2.
		t.note("Took --ignore %d as a position from 1, not as the name of column %d.", position, named[0]+1)
		fallthrough
	case isPosition:
		for ; t.width < position; t.width++ {
			t.roles = append(t.roles, columnSpacer)
		}
		t.roles[position-1] = columnIgnored
	case len(named) > 0:
		for _, column := range named {
			t.roles[column] = columnIgnored
		}
	case t.names == nil:
		return fmt.Errorf("--ignore %s matches no column: there is no header, so use a number from 1 to %d, or --header yes", quote(wanted), t.width)
	default:
		names := make([]string, len(t.names))
		for column := range names {
			names[column] = quote(t.name(column))
		}
		return fmt.Errorf("--ignore %s matches no column; use a number from 1 to %d or one of %s", quote(wanted), t.width, list(names))
	}
	return nil
}

// columnsNamed prefers exact matches to those that differ in case.
func (t *table) columnsNamed(wanted string) []int {
	wanted = norm.NFC.String(wanted)
	var exact, folded []int
	for column := range min(len(t.names), t.width) {
		if name := t.name(column); name == wanted {
			exact = append(exact, column)
		} else if strings.EqualFold(name, wanted) {
			folded = append(folded, column)
		}
	}
	if len(exact) > 0 {
		return exact
	}
	return folded
}

// name returns the column's name as a user would type it, or "".
func (t *table) name(column int) string {
	if column >= len(t.names) {
		return ""
	}
	name := t.names[column]
	if !utf8.ValidString(name) {
		name, _ = charmap.Windows1252.NewDecoder().String(name) // takes every byte
	}
	return norm.NFC.String(name)
}

func (t *table) describe(column int) string {
	if name := t.name(column); name != "" {
		return fmt.Sprintf("column %d (%s)", column+1, quote(name))
	}
	return fmt.Sprintf("column %d", column+1)
}

// dataNames returns the names of the columns that are read, or nil if there is no header.
func (t *table) dataNames() (names []string) {
	for column, role := range t.roles {
		if role == columnData && t.names != nil {
			names = append(names, t.name(column))
		}
	}
	return names
}

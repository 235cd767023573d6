package matrixfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

type columnRole uint8

const (
	columnData columnRole = iota
	columnIgnored
	columnSpacer // has no name and must stay empty
)

// columnList is the columns of a text or Parquet table, and the notes on it.
type columnList struct {
	names []string // nil if there is no header
	roles []columnRole
	notes []string
}

func (c *columnList) note(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

// applyFlags leaves out the columns that the options do not want.
func (c *columnList) applyFlags(o Options) error {
	kept, keptErr := c.find("--column", o.Columns)
	ignored, ignoredErr := c.find("--ignore", o.Ignore)
	var described []string
	for column := range c.roles {
		if slices.Contains(ignored, column) {
			c.roles[column], described = columnIgnored, append(described, c.describe(column))
		} else if len(kept) > 0 && !slices.Contains(kept, column) {
			c.roles[column] = columnIgnored
		}
	}
	if len(described) > 0 {
		c.note("Ignored %s.", list(described))
	}
	return cmp.Or(keptErr, ignoredErr)
}

var errNoColumnLeft = errors.New("no column is left to read; pass fewer to --ignore")

// find returns the columns with some names, or numbers from 1.
func (c *columnList) find(flag string, wanted []string) (found []int, err error) {
	for _, word := range wanted {
		word = norm.NFC.String(strings.TrimSpace(word))
		named := c.where(func(column int) bool { return c.name(column) == word })
		if len(named) == 0 {
			named = c.where(func(column int) bool { return slices.EqualFunc([]rune(c.name(column)), []rune(word), isLike) })
		}
		switch position, _ := strconv.Atoi(word); {
		case position >= 1 && position <= len(c.roles): // only a number can reach every column of a header like 0,1,2
			if len(named) > 0 && !slices.Contains(named, position-1) {
				c.note("Took %s %d as a position from 1, not as the name of column %d.", flag, position, named[0]+1)
			}
			named = []int{position - 1}
		case c.names == nil:
			return nil, fmt.Errorf("%s %s matches no column: there is no header, so use a number from 1 to %d, or --header yes", flag, quote(word), len(c.roles))
		case len(named) == 0:
			return nil, fmt.Errorf("%s %s matches no column; use a number from 1 to %d or one of %s", flag, quote(word), len(c.roles), listQuoted(c.names))
		}
		found = append(found, named...)
	}
	return found, nil
}

// isLike ignores case, and takes a byte of a name that is not UTF-8 for any letter beyond ASCII.
func isLike(inName, typed rune) bool {
	return unicode.ToLower(inName) == unicode.ToLower(typed) || inName == utf8.RuneError && typed > unicode.MaxASCII
}

func (c *columnList) where(matches func(column int) bool) (columns []int) {
	for column := range c.roles {
		if matches(column) {
			columns = append(columns, column)
		}
	}
	return columns
}

func (c *columnList) isData(column int) bool { return c.roles[column] == columnData }

// name returns the column's name as a user would type it, or "".
func (c *columnList) name(column int) string {
	if column >= len(c.names) {
		return ""
	}
	return norm.NFC.String(c.names[column])
}

func (c *columnList) describe(column int) string {
	if name := c.name(column); name != "" {
		return fmt.Sprintf("column %d (%s)", column+1, quote(name))
	}
	return fmt.Sprintf("column %d", column+1)
}

func (c *columnList) namesOf(columns []int) (names []string) {
	for _, column := range columns {
		names = append(names, c.name(column))
	}
	return names
}

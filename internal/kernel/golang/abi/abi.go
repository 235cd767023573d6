// Package abi is what scoria gen tells package gpu about a kernel. It is in users' generated files as JSON, so a version is kept for good.
package abi

// Version is that of a Kernel.
const Version = 1

// Kernel says how to dispatch a module. Its slices are bound in order from 0, then its report, and then its words if they are Bound.
type Kernel struct {
	Version   int    `json:"version"`
	Name      string `json:"name"`
	Workgroup []int  `json:"workgroup"` // along one to three axes
	// Cooperates says that invocations wait for each other, and Subgroups that it asks for them.
	Cooperates bool `json:"cooperates,omitempty"`
	Subgroups  bool `json:"subgroups,omitempty"`
	// Words counts the numbers of a dispatch, which are push constants unless they are too many.
	Words      int         `json:"words"`
	AreBound   bool        `json:"bound,omitempty"`
	Parameters []Parameter `json:"parameters"`
	Rows       *Rows       `json:"rows,omitempty"`
	// Faults are numbered from 1 in a report, below the reporter's number, which is at ReporterWord.
	Faults       []Fault `json:"faults,omitempty"`
	ReporterWord int     `json:"reporter_word,omitempty"`
}

// WordsAfterSlices is the binding of those, counted from the end of the slices.
const WordsAfterSlices = 1

// MostPushedWords is what every device takes.
const MostPushedWords = 32

// Parameter is one after the thread. A value has a word for each number in it, or two for 64 bits.
type Parameter struct {
	Name string `json:"name"`
	Word int    `json:"word"`
	// ElementBytes is set for a slice, whose word is its length.
	ElementBytes int64 `json:"element_bytes,omitempty"`
	// Halo is set for a slice that is used by row.
	Halo *Halo `json:"halo,omitempty"`
}

// The words of a slice that is used by row, from its first. The window is the rows that are bound.
const (
	LengthWord = iota
	WindowWord
	RowLengthWord
	HaloWord
	WordsOfRows
)

// Halo is so many rows, or as many as a parameter says.
type Halo struct {
	Rows      int    `json:"rows,omitempty"`
	Parameter string `json:"parameter,omitempty"`
}

// Rows is for a kernel that can run in parts along its workgroup's last axis.
type Rows struct {
	Word int `json:"word"`
	// InGroups says that a part has whole workgroups, whose invocations may use each other's rows.
	InGroups bool `json:"in_groups,omitempty"`
}

// The words of a part, from the first of Rows. It has the items from the first up to the end, of so many rows.
const (
	FirstItemWord = iota
	EndItemWord
	RowsWord
	WordsOfPart
)

// Fault is a check that can fail. Its report has two numbers, the first in two words, for the {1} and {2} in its reason.
type Fault struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Reason string `json:"reason"`
}

package matrixfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASummaryRowIsNeverSilent(t *testing.T) {
	const table = "id,x,y\na,1.5,10\nb,2.25,40\nc,4,20\n"
	for rows, want := range map[string]string{
		"Total,0,0\n":                   `line 5, column 1: label "Total" in the last row looks like a summary`,
		"GRAND TOTAL:,7.75,70\n\n":      "in the last row looks like a summary",
		"Mean,2.58,23.3\n":              "line 5 looks like a summary: it has the sums or means of the rows above",
		"Total sales,7.75,23.333\n":     "line 5 looks like a summary",
		",7.75,70\n":                    "line 5 looks like a summary",
		"Summe,7.75,70\nMax,4,40\n":     "line 5 looks like a summary",
		"sum,7.75,70\nmean,2.58,23.3\n": "line 5 looks like a summary",
	} {
		assertRefused(t, writeFile(t, "a.csv", table+rows), ignoring("id"), want)
		assertRefused(t, writeFile(t, "a.csv", table+rows), choosing("x", "y"), want)
		assertRefused(t, writeFile(t, "a.csv", table[len("id"):]+rows), Options{}, want)
	}
	for rows, want := range map[string]string{
		"Yhteensä,7.75,70\n": "Kept line 5, which has the sums or means of the rows above",
		"Median,2.25,20\n":   `may be a summary (line 5, column 1: label "Median")`,
		",2.25,20\n":         `may be a summary (line 5, column 1: label "")`,
		"Total,7.75,70\nd,1,9\ne,2,8\nf,3,7\ng,4,6\n": `may be a summary (line 5, column 1: label "Total")`,
	} {
		assert.Contains(t, notesOf(open(t, writeFile(t, "a.csv", table+rows), ignoring("id"))), want)
	}
	assert.Contains(t, notesOf(open(t, writeFile(t, "a.csv", cleanText+"5.5,-1.75,3006\n"), Options{})), "Kept line 3, which has the sums")
	assertRefused(t, writeFile(t, "a.csv", "id,x\n7,1.5\n8,2\nMean,1.75\n"), Options{}, `"Mean" looks like the label of a summary`)
}

func TestOrdinaryLastRowsAreNoSummary(t *testing.T) {
	for _, text := range []string{"a,1,1\nb,1,1\nc,1,1\n", "a,1,-1\nb,-1,1\nc,0,0\n", "a,1,2\nb,3,4\nc,4,7\n", ",1.5,2\nb,3,4\n,9,9\n"} {
		assert.NotContains(t, notesOf(open(t, writeFile(t, "a.csv", text), ignoring("1"))), "summary", text)
	}
}

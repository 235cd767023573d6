package matrixfile

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/parquet-go/parquet-go"
	schema "github.com/parquet-go/parquet-go/format"
)

// parquetColumn is a leaf of a file's schema.
type parquetColumn struct {
	name        string
	index       int
	isList      bool
	number      func(parquet.Value) float64 // nil unless the column holds numbers, or one list of them a row
	fitsFloat32 bool
}

// parquetTable says which columns of a file are the matrix.
type parquetTable struct {
	columnList
	chosen []parquetColumn
}

// findParquetTable takes the columns that --column names, or else the only list of numbers, or else all numeric columns.
func findParquetTable(file *parquet.File, o Options) (*parquetTable, error) {
	var all []parquetColumn
	elements := slices.DeleteFunc(slices.Clone(file.Metadata().Schema), func(e schema.SchemaElement) bool { return !e.Type.Valid })
	for _, column := range file.Root().Columns() {
		all = appendLeaves(all, column, column.Name(), elements)
	}
	t := &parquetTable{columnList: columnList{names: make([]string, len(all)), roles: make([]columnRole, len(all))}}
	for i, column := range all {
		t.names[i] = column.name
	}
	if err := t.applyFlags(o); err != nil {
		return nil, err
	}
	if len(o.Columns) == 0 {
		if err := t.leaveOutTheRest(all, pandasIndex(file)); err != nil {
			return nil, err
		}
	}
	for _, i := range t.where(t.isData) {
		if all[i].number == nil {
			return nil, fmt.Errorf("%s holds neither numbers nor lists of numbers", t.describe(i))
		}
		t.chosen = append(t.chosen, all[i])
	}
	if len(t.chosen) == 0 {
		return nil, errNoColumnLeft
	}
	return t, nil
}

func (t *parquetTable) leaveOutTheRest(all []parquetColumn, index []any) error {
	isNumeric := func(i int) bool {
		return t.isData(i) && all[i].number != nil && !slices.Contains(index, any(all[i].name))
	}
	kept, why := t.where(func(i int) bool { return isNumeric(i) && all[i].isList }), "the only list of numbers"
	if len(kept) > 1 {
		return fmt.Errorf("has %d columns of lists; choose one with --column: %s", len(kept), listQuoted(t.namesOf(kept)))
	} else if len(kept) == 0 {
		kept, why = t.where(isNumeric), "the columns of numbers"
	}
	left := t.where(func(i int) bool { return t.isData(i) && !slices.Contains(kept, i) })
	if len(left) > 0 && len(kept) == 0 {
		return fmt.Errorf("has no column of numbers or of lists of numbers, only %s", listQuoted(t.namesOf(left)))
	}
	for _, i := range left {
		t.roles[i] = columnIgnored
	}
	if len(left) > 0 {
		t.note("Read %s, %s, and left out %s; use --column to choose.", why, listQuoted(t.namesOf(kept)), listQuoted(t.namesOf(left)))
	}
	return nil
}

// pandasIndex returns the names of the columns that pandas wrote for its row index, among other things.
func pandasIndex(file *parquet.File) []any {
	var metadata struct {
		Index []any `json:"index_columns"`
	}
	text, _ := file.Lookup("pandas")
	_ = json.Unmarshal([]byte(text), &metadata) // other writers have none
	return metadata.Index
}

// appendLeaves names the fields of a struct with dots, and leaves out the levels that wrap a list.
func appendLeaves(leaves []parquetColumn, column *parquet.Column, name string, elements []schema.SchemaElement) []parquetColumn {
	for _, child := range column.Columns() {
		if len(column.Columns()) == 1 && (column.Repeated() || child.Repeated()) {
			return appendLeaves(leaves, child, name, elements)
		}
		leaves = appendLeaves(leaves, child, name+"."+child.Name(), elements)
	}
	if !column.Leaf() {
		return leaves
	}
	leaf := parquetColumn{name: name, index: column.Index(), isList: column.MaxRepetitionLevel() == 1}
	if _, isHalf := elements[leaf.index].LogicalType.Value.(*schema.Float16Type); column.MaxRepetitionLevel() <= 1 {
		leaf.number, leaf.fitsFloat32 = numberOf(column.Type(), isHalf), isHalf || column.Type().Kind() == parquet.Float
	}
	return append(leaves, leaf)
}

// numberOf returns how to read a type's values, or nil for what is not a number, such as a string or a date.
func numberOf(t parquet.Type, isHalf bool) func(parquet.Value) float64 {
	var logical schema.LogicalTypeValue
	if annotation := t.LogicalType(); annotation != nil {
		logical = annotation.Value
	}
	integer, isInteger := logical.(*schema.IntType)
	decimal, isDecimal := logical.(*schema.DecimalType)
	switch kind := t.Kind(); {
	case isHalf:
		return func(v parquet.Value) float64 {
			return float64(float16Table()[binary.LittleEndian.Uint16(v.ByteArray())])
		}
	case isDecimal:
		return func(v parquet.Value) float64 { return signedInteger(v) / math.Pow10(int(decimal.Scale)) }
	case logical != nil && !isInteger:
		return nil
	case isInteger && !integer.IsSigned && kind == parquet.Int32:
		return func(v parquet.Value) float64 { return float64(v.Uint32()) }
	case isInteger && !integer.IsSigned:
		return func(v parquet.Value) float64 { return float64(v.Uint64()) }
	case kind == parquet.Int32, kind == parquet.Int64:
		return signedInteger
	case kind == parquet.Boolean:
		return func(v parquet.Value) float64 { return float64(v.Byte()) }
	case kind == parquet.Float:
		return func(v parquet.Value) float64 { return float64(v.Float()) }
	case kind == parquet.Double:
		return parquet.Value.Double
	}
	return nil
}

// signedInteger also reads the big-endian bytes that hold a long decimal.
func signedInteger(v parquet.Value) float64 {
	if v.Kind() == parquet.Int32 {
		return float64(v.Int32())
	} else if v.Kind() == parquet.Int64 {
		return float64(v.Int64())
	}
	digits := v.ByteArray()
	n := new(big.Int).SetBytes(digits)
	if n.BitLen() == 8*len(digits) && len(digits) > 0 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(n.BitLen())))
	}
	value, _ := n.Float64()
	return value
}

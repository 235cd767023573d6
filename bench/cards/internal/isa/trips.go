package isa

import (
	"slices"
	"strconv"
)

// counting is what an instruction may do for a loop's counter.
type counting struct {
	writes, reads string
	role          role
	constant      int64
}

type role uint8

const (
	copies   role = iota + 1
	steps         // adds the constant
	compares      // tests whether the counter has reached the constant
)

// registerAndConstant reports false unless the operands are one of each.
func registerAndConstant(operands []string) (register string, constant int64, isFirst, ok bool) {
	if len(operands) != 2 || isNumber(operands[0]) == isNumber(operands[1]) {
		return "", 0, false, false
	}
	at := slices.IndexFunc(operands, isNumber)
	constant, err := strconv.ParseInt(operands[at], 0, 64)
	return operands[1-at], constant, at == 1, err == nil
}

func (c *counting) copy(operands []string) {
	if len(operands) == 1 && !isNumber(operands[0]) {
		c.role, c.reads = copies, operands[0]
	}
}

func (c *counting) step(operands []string) {
	if register, constant, _, ok := registerAndConstant(operands); ok && constant > 0 {
		c.role, c.reads, c.constant = steps, register, constant
	}
}

// compare takes a relation such as lt.
func (c *counting) compare(relation string, operands []string) {
	register, constant, isFirst, ok := registerAndConstant(operands)
	if !ok {
		return
	}
	if isFirst && (relation == "le" || relation == "gt") || !isFirst && (relation == "lt" || relation == "ge") {
		constant++
	}
	c.role, c.reads, c.constant = compares, register, constant
}

// tripsOf takes a loop's instructions, and the index of one that may be its test. It returns
// how often the loop turns if that compares a constant with a counter, which it takes to start at zero. Otherwise it returns zero.
func tripsOf(body []instruction, test int) int {
	limit, register := body[test].constant, body[test].reads
	if body[test].role != compares || limit <= 0 {
		return 0
	}
	for back := 1; back < 2*len(body); back++ {
		in := body[(test-back+2*len(body))%len(body)]
		switch {
		case in.writes != register:
		case in.role == copies:
			register = in.reads
		case in.role == steps:
			return int((limit + in.constant - 1) / in.constant)
		default:
			return 0
		}
	}
	return 0
}

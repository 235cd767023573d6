package golang

import (
	"go/ast"
	"go/token"

	"github.com/scoria-gpu/scoria/internal/kernel/ir"
)

// An invocation that has failed stays in a loop where it meets others. But it stores nothing and its atomics give zero, so a loop
// that waits for either, as one over a queue does, would never end. After each turn of such a loop they vote, and leave together.

// startVotes makes the shared word that says whether any of a workgroup has failed.
func (c *compiler) startVotes() {
	c.checks.votes = c.k.NewShared(ir.Scalar(ir.U32), 1)
	c.checks.votes.Set(ir.N(0), ir.N(0))
	c.k.Barrier()
}

// leaveTogether ends a turn of a loop that has barriers, or else subgroups' operations.
func (c *compiler) leaveTogether(end *exit, hasBarriers bool) {
	if c.votesInWorkgroup = c.votesInWorkgroup || hasBarriers; c.checks == nil {
		return
	}
	hasFailed := c.hasNotFailed().Not()
	if hasBarriers {
		c.k.If(hasFailed, func() { c.checks.votes.Set(ir.N(0), ir.N(1)) })
		c.k.Barrier()
		hasFailed = c.checks.votes.Get(ir.N(0)).NotEqual(ir.N(0))
		c.k.Barrier() // so that none votes again before all have read
	} else {
		hasFailed = hasFailed.SubgroupReduce(ir.Or)
	}
	end.taken.Set(end.taken.Get().Or(hasFailed))
}

// isCounted is true of a loop such as "for ...; i < n; i += 2". It ends by itself, and is spared the cost of a vote.
func (c *compiler) isCounted(s *ast.ForStmt) bool {
	var counter ast.Expr
	switch post := s.Post.(type) {
	case *ast.IncDecStmt:
		counter = post.X
	case *ast.AssignStmt:
		if post.Tok != token.ASSIGN && c.isConstant(post.Rhs[0]) { // any other step may be zero after a fault
			counter = post.Lhs[0]
		}
	}
	name, isName := counter.(*ast.Ident)
	test, isBinary := s.Cond.(*ast.BinaryExpr)
	if !isName || !isBinary || orders[test.Op] == nil {
		return false
	}
	tested, isName := test.X.(*ast.Ident)
	return isName && tested.Name == name.Name
}

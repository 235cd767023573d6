// Package onnx runs an ONNX model on any backend of GoMLX. Its tests hold Scoria to the pure-Go one.
package onnx

import (
	"github.com/gomlx/compute"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/onnx-gomlx/onnx"
)

// Load returns a function of some of a model's inputs, by their names, that gives all its outputs.
// Donating the store makes the weights constants, which cost nothing to drop from the device.
func Load(backend compute.Backend, m onnx.Model, names ...string) (*model.Exec, error) {
	store := model.NewStore()
	if err := m.VariablesToScope(store.RootScope()); err != nil {
		return nil, err
	}
	var function *model.Exec
	var err error
	if len(names) == 0 {
		function, err = model.NewExec(backend, store, func(scope *model.Scope, g *graph.Graph) []*graph.Node { return m.CallGraph(scope, g, nil) })
	} else {
		function, err = model.NewExec(backend, store, func(scope *model.Scope, inputs []*graph.Node) []*graph.Node {
			named := map[string]*graph.Node{}
			for i, name := range names {
				named[name] = inputs[i]
			}
			return m.CallGraph(scope, inputs[0].Graph(), named)
		})
	}
	if err != nil {
		return nil, err
	}
	return function.DonateStore(), nil
}

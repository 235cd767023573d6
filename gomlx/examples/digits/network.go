package main

import (
	"errors"
	"math/rand/v2"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/layers"
	"github.com/gomlx/gomlx/ml/layers/activation"
	"github.com/gomlx/gomlx/ml/layers/norm"
	"github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/gomlx/ml/train"
	"github.com/gomlx/gomlx/ml/train/loss"
	"github.com/gomlx/gomlx/ml/train/optimizer"
)

const batchSize = 64

type network struct {
	backend compute.Backend
	store   *model.Store
	trainer *train.Trainer
	order   *rand.Rand
	// isPortable computes batch norm from plain operations, for backends that lack it.
	isPortable bool
}

func newNetwork(backend compute.Backend) (*network, error) {
	n := &network{backend: backend, store: model.NewStore(), order: rand.New(rand.NewPCG(1, 1))}
	n.isPortable = !backend.Capabilities().Operations[compute.OpTypeBatchNormForTraining]
	n.trainer = train.NewTrainer(backend, n.store, n.logits, loss.SparseCategoricalCrossEntropyLogits, optimizer.Adam().LearningRate(0.003).Done(), nil, nil)
	return n, n.store.SetRNGStateFromSeed(1)
}

func (n *network) logits(scope *model.Scope, images *graph.Node) *graph.Node {
	x := graph.DivScalar(images, darkest)
	for i, channels := range []int{16, 32} {
		layer := scope.In("layer%d", i)
		x = layers.Convolution(layer, x).Channels(channels).KernelSize(3).PadSame().UseBias(false).Done()
		x = activation.Relu(norm.BatchNorm(layer, x, -1).UseBackendInference(!n.isPortable).Done())
	}
	x = graph.Reshape(graph.MaxPool(x).Window(2).Done(), x.Shape().Dim(0), -1)
	x = activation.Relu(layers.NewDense(scope.In("hidden"), x, 64).WithBias(true).Done())
	return layers.NewDense(scope.In("classes"), layers.DropoutStatic(scope, x, 0.25), classes).WithBias(true).Done()
}

// learn goes once through the digits, in a new order, and returns the loss of each batch.
func (n *network) learn(all []digit) (losses []float32, _ error) {
	n.order.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	for ; len(all) >= batchSize; all = all[batchSize:] {
		images, labels := tensorsOf(all[:batchSize])
		metrics, err := n.trainer.TrainStep(train.Batch{Inputs: []*tensors.Tensor{images}, Labels: []*tensors.Tensor{labels}})
		if err != nil {
			return nil, err
		}
		losses = append(losses, tensors.ToScalar[float32](metrics[0]))
		for _, t := range append(metrics, images, labels) {
			err = errors.Join(err, t.FinalizeAll())
		}
		if err != nil {
			return nil, err
		}
	}
	return losses, nil
}

func (n *network) accuracy(all []digit) (float32, error) {
	measure, err := model.NewExec1(n.backend, n.store, func(scope *model.Scope, images, labels *graph.Node) *graph.Node {
		guesses := graph.ArgMax(n.logits(scope, images), -1, dtypes.Int32)
		return graph.ReduceAllMean(graph.ConvertDType(graph.Equal(guesses, graph.Reshape(labels, -1)), dtypes.Float32))
	})
	if err != nil {
		return 0, err
	}
	defer measure.Finalize()
	images, labels := tensorsOf(all)
	right, err := measure.Call(images, labels)
	if err != nil {
		return 0, err
	}
	return tensors.ToScalar[float32](right), nil
}

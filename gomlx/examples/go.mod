module github.com/scoria-gpu/scoria/gomlx/examples

go 1.27.0

toolchain go1.27.3

require (
	github.com/gomlx/compute v0.1.45
	github.com/gomlx/gomlx v0.28.52
	github.com/gomlx/onnx-gomlx v0.5.37
	github.com/scoria-gpu/scoria v0.0.0
	github.com/scoria-gpu/scoria/gomlx v0.0.0
	github.com/stretchr/testify v1.12.1
)

require (
	github.com/ardanlabs/jinja v1.8.0 // indirect
	github.com/dimchansky/utfbom v1.2.0 // indirect
	github.com/ebitengine/purego v0.11.3 // indirect
	github.com/go-logr/logr v1.4.3 // indirect
	github.com/gofrs/flock v0.13.2 // indirect
	github.com/gomlx/compute-onnx v0.1.46 // indirect
	github.com/gomlx/exceptions v0.0.3 // indirect
	github.com/google/uuid v1.6.0 // indirect
	github.com/pkg/errors v0.9.1 // indirect
	github.com/rivo/uniseg v0.4.7 // indirect
	github.com/x448/float16 v0.8.4 // indirect
	go.yaml.in/yaml/v3 v3.0.5 // indirect
	golang.org/x/exp v0.0.0-20260908205506-85c1c2202aba // indirect
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/text v0.45.0 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
	k8s.io/klog/v2 v2.140.0 // indirect
)

replace (
	github.com/scoria-gpu/scoria => ../..
	github.com/scoria-gpu/scoria/gomlx => ../
)

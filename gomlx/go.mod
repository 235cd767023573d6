module github.com/scoria-gpu/scoria/gomlx

go 1.26.0

require (
	github.com/gomlx/compute v0.1.45
	github.com/scoria-gpu/scoria v0.0.0-20261231072127-3e20d6aa6532
	github.com/stretchr/testify v1.12.1
)

require (
	github.com/ebitengine/purego v0.11.3 // indirect
	github.com/go-logr/logr v1.4.3 // indirect
	github.com/google/go-cmp v0.7.0 // indirect
	github.com/pkg/errors v0.9.1 // indirect
	github.com/x448/float16 v0.8.4 // indirect
	go.yaml.in/yaml/v3 v3.0.5 // indirect
	golang.org/x/exp v0.0.0-20260908205506-85c1c2202aba // indirect
	golang.org/x/sys v0.51.0 // indirect
	k8s.io/klog/v2 v2.140.0 // indirect
)

replace github.com/scoria-gpu/scoria => ../

package benchmark

import "github.com/scoria-gpu/scoria/ops"

var (
	cube = sizes{{4096, 4096, 4096}, {512, 512, 512}, {40, 48, 64}}
	tall = sizes{{1, 65536, 4096}, {1, 1024, 1024}, {1, 40, 256}}
	// layer is a matrix of a small language model, and batch has several sequences pass through a large one.
	layer = sizes{{1, 1536, 576}, {1, 192, 576}, {1, 40, 64}}
	batch = sizes{{8, 14336, 4096}, {8, 512, 1024}, {8, 40, 64}}
	// prompt takes many tokens through a large one.
	prompt = sizes{{512, 14336, 4096}, {128, 512, 512}, {40, 48, 256}}
	wide   = sizes{{16384, 4096}, {256, 4096}, {9, 200}}
	short  = sizes{{131072, 384}, {1024, 384}, {9, 24}}
	// logits are a few rows as long as a vocabulary.
	logits = sizes{{32, 128256}, {4, 49152}, {2, 1500}}
	table  = sizes{{65536, 1024, 32768}, {1024, 256, 1024}, {20, 24, 30}}
	// resNet is a convolution of that network's second stage, and pooled its pool.
	resNet = sizes{{64, 128, 28, 128, 3, 1, 1, 1}, {1, 128, 28, 128, 3, 1, 1, 1}, {2, 8, 6, 8, 3, 1, 1, 1}}
	pooled = sizes{{64, 64, 112, 3, 2}, {1, 64, 112, 3, 2}, {2, 3, 10, 3, 2}}
)

// cases lists every benchmark. Of those whose problems are of one class, the first tunes it.
var cases = []Case{
	{"gemm-f16", "gemm", matMul, ops.F16, exact, cube},
	{"gemm-f32", "gemm", matMul, ops.F32, exact, cube},
	{"gemm-odd", "gemm", matMul, ops.F16, exact, sizes{{1000, 1000, 1000}, {250, 250, 250}, {35, 35, 35}}},
	{"gemm-odd-large", "gemm", matMul, ops.F16, exact, sizes{{4097, 4097, 4097}, {385, 385, 385}, {65, 65, 65}}},
	{"gemm-odd-f32", "gemm", matMul, ops.F32, exact, sizes{{1000, 1000, 1000}, {250, 250, 250}, {35, 35, 35}}},
	{"gemm-thin", "gemm", matMul, ops.F16, exact, sizes{{64, 4096, 4096}, {64, 512, 512}, {40, 136, 64}}},
	{"gemm-q4_0", "gemm", matMul, ops.Q4_0, toF16, sizes{{512, 14336, 4096}, {128, 512, 512}, {40, 48, 64}}},
	{"gemm-q8_0-int8", "gemm", matMul, ops.Q8_0, toInt8, prompt},
	{"gemm-q4_0-int8", "gemm", matMul, ops.Q4_0, toInt8, prompt},
	{"gemm-q4_k-int8", "gemm", matMul, ops.Q4_K, toInt8, prompt},

	{"matvec-f32", "matvec", matVec, ops.F32, exact, tall},
	{"matvec-f16", "matvec", matVec, ops.F16, exact, tall},
	{"matvec-bf16", "matvec", matVec, ops.BF16, exact, tall},
	{"matvec-q8_0", "matvec", matVec, ops.Q8_0, exact, tall},
	{"matvec-q4_0", "matvec", matVec, ops.Q4_0, exact, tall},
	{"matvec-q4_1", "matvec", matVec, ops.Q4_1, exact, tall},
	{"matvec-q5_0", "matvec", matVec, ops.Q5_0, exact, tall},
	{"matvec-q5_1", "matvec", matVec, ops.Q5_1, exact, tall},
	{"matvec-q4_k", "matvec", matVec, ops.Q4_K, exact, tall},
	{"matvec-q5_k", "matvec", matVec, ops.Q5_K, exact, tall},
	{"matvec-q6_k", "matvec", matVec, ops.Q6_K, exact, tall},
	{"matvec-q8_0-int8", "matvec", matVec, ops.Q8_0, toInt8, tall},
	{"matvec-q4_0-int8", "matvec", matVec, ops.Q4_0, toInt8, tall},
	{"matvec-q5_0-int8", "matvec", matVec, ops.Q5_0, toInt8, tall},
	{"matvec-q4_k-int8", "matvec", matVec, ops.Q4_K, toInt8, tall},
	{"matvec-q5_k-int8", "matvec", matVec, ops.Q5_K, toInt8, tall},
	{"matvec-f16-small", "matvec", matVec, ops.F16, exact, layer},
	{"matvec-q8_0-small", "matvec", matVec, ops.Q8_0, exact, layer},
	{"matvec-q4_0-batch", "matvec", matVec, ops.Q4_0, exact, batch},

	{"add", "elements", add, ops.F32, exact, wide},
	{"gelu", "elements", gelu, ops.F32, exact, wide},
	{"cast", "elements", cast, ops.F32, exact, wide},
	{"transpose", "elements", transpose, ops.F32, exact, sizes{wide[full], wide[small], {70, 100}}},
	{"fused-ten", "elements", wideChain, ops.F32, exact, sizes{{10, 1 << 26}, {10, 1 << 21}, {10, 1000}}},
	{"rotary", "elements", rotary, ops.F32, exact, sizes{{8192, 32, 128}, {256, 8, 128}, {5, 3, 16}}},
	{"rotary-cache", "elements", rotaryIntoCache, ops.F32, exact, sizes{{8192, 32, 8, 128}, {256, 8, 2, 128}, {5, 4, 2, 16}}},

	{"softmax", "rows", softmax, ops.F32, exact, wide},
	{"rms-norm", "rows", rmsNorm, ops.F32, exact, wide},
	{"layer-norm", "rows", layerNorm, ops.F32, exact, short},
	{"row-sum", "rows", rowSum, ops.F32, exact, wide},
	{"column-sum", "rows", columnSum, ops.F32, exact, wide},
	{"arg-max", "rows", argMax, ops.F32, exact, logits},
	{"prefix-sum", "rows", prefixSum, ops.F32, exact, wide},
	{"top-k", "rows", topK, ops.F32, exact, sizes{{32, 128256, 40}, {2, 49152, 40}, {2, 5000, 5}}},

	{"argsort", "sorting", argSortShort, ops.F32, exact, sizes{{16384, 1024}, {128, 1024}, {9, 200}}},
	{"argsort-short", "sorting", argSortShort, ops.F32, exact, sizes{{262144, 64}, {2048, 64}, {9, 24}}},
	{"argsort-long", "sorting", argSortLong, ops.F32, exact, sizes{logits[full], {2, 49152}, {1, 4100}}},
	{"sort", "sorting", sortValues, ops.F32, exact, sizes{{1, 1 << 24}, {1, 1 << 18}, {1, 200}}},
	{"compact", "sorting", compact, ops.F32, exact, sizes{{1 << 25}, {1 << 20}, {1500}}},
	{"histogram", "sorting", histogram, ops.F32, exact, sizes{{1, 1 << 25, 256}, {1, 1 << 20, 256}, {2, 1500, 8}}},

	{"gather", "lookups", gather, ops.F32, exact, table},
	{"scatter-add", "lookups", scatterAdd, ops.F32, exact, table},

	{"attention-prompt", "attention", attention, ops.F16, toF16, sizes{{32, 8, 2048, 2048, 128}, {4, 2, 256, 256, 64}, {2, 1, 40, 40, 32}}},
	{"attention-decode", "attention", attention, ops.F16, toF16, sizes{{32, 8, 1, 8192, 128}, {8, 2, 1, 2048, 64}, {2, 1, 1, 600, 32}}},

	{"fft", "fourier", complexFFT, ops.F32, exact, sizes{{32768, 1024}, {256, 1024}, {3, 120}}},
	{"fft-real", "fourier", realFFT, ops.F32, exact, sizes{{16384, 4096}, {128, 4096}, {3, 40}}},
	{"fft-odd", "fourier", complexFFT, ops.F32, exact, sizes{{32768, 1000}, {256, 1000}, {3, 120}}},
	{"fft-prime", "fourier", complexFFT, ops.F32, exact, sizes{{32768, 1009}, {64, 1009}, {3, 17}}},
	{"fft-long", "fourier", complexFFT, ops.F32, exact, sizes{{8, 1 << 22}, {2, 1 << 17}, {1, 8192}}},
	{"fft-columns", "fourier", columnFFT, ops.F32, exact, sizes{{512, 65536}, {512, 512}, {32, 5}}},

	{"conv-f16", "conv", convolve, ops.F16, exact, resNet},
	{"conv-f16-early", "conv", convolve, ops.F16, exact, sizes{{64, 64, 56, 64, 3, 1, 1, 1}, {1, 64, 56, 64, 3, 1, 1, 1}, resNet[tiny]}},
	{"conv-f16-late", "conv", convolve, ops.F16, exact, sizes{{256, 512, 7, 512, 3, 1, 1, 1}, {2, 256, 7, 512, 3, 1, 1, 1}, resNet[tiny]}},
	{"conv-f32", "conv", convolve, ops.F32, exact, sizes{{64, 128, 28, 128, 3, 1, 1, 0}, {1, 128, 28, 128, 3, 1, 1, 0}, {2, 5, 6, 8, 3, 1, 1, 0}}},
	{"conv-stem", "conv", convolve, ops.F32, exact, sizes{{64, 3, 224, 64, 7, 2, 1, 0}, {1, 3, 224, 64, 7, 2, 1, 0}, {2, 3, 12, 8, 7, 2, 1, 0}}},
	{"conv-depthwise", "conv", convolve, ops.F32, exact, sizes{{64, 144, 56, 144, 3, 1, 144, 0}, {1, 144, 56, 144, 3, 1, 144, 0}, {2, 5, 6, 5, 3, 1, 5, 0}}},
	{"conv-input-gradient", "conv", convInputGradient, ops.F16, exact, resNet},
	{"conv-filter-gradient", "conv", convFilterGradient, ops.F16, exact, resNet},
	{"max-pool", "conv", maxPool, ops.F32, exact, pooled},
	{"max-pool-gradient", "conv", maxPoolGradient, ops.F32, exact, pooled},

	{"kmeans", "cluster", kMeans, ops.F32, exact, sizes{{8_000_000, 64, 256}, {8192, 64, 256}, {300, 8, 5}}},
	{"kmeans-f16", "cluster", kMeans, ops.F32, toF16, sizes{{8_000_000, 64, 256}, {2048, 64, 256}, {300, 8, 5}}},
	{"kmeans-small-k", "cluster", kMeans, ops.F32, exact, sizes{{8_000_000, 64, 10}, {16384, 64, 10}, {300, 8, 3}}},
	{"knn", "cluster", nearest, ops.F32, exact, sizes{{1_000_000, 64, 1024, 10}, {8192, 64, 64, 10}, {300, 8, 5, 3}}},
	{"knn-few-rows", "cluster", nearest, ops.F32, exact, sizes{{50, 64, 20_000, 10}, {50, 64, 20_000, 10}, {5, 8, 300, 3}}},

	{"one-step", "overhead", chain, ops.F32, exact, sizes{{1, 1024}, {1, 1024}, {1, 1024}}},
	{"chain", "overhead", chain, ops.F32, exact, sizes{{1000, 1024}, {1000, 1024}, {10, 1024}}},
	{"chain-fused", "overhead", fusedChain, ops.F32, exact, sizes{{1000, 1024}, {1000, 1024}, {10, 1024}}},
	{"upload", "overhead", upload, ops.F32, exact, sizes{{1 << 28}, {1 << 22}, {1000}}},
}

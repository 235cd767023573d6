"""Times problems on PyTorch. ../peers.go describes the arguments, the input and the output."""

import importlib
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# Imported by name, so that linting does not need so large a package.
torch: Any = importlib.import_module("torch")
functional = torch.nn.functional

DEVICE = sys.argv[1]
TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
EPSILON = 1e-5
FEW_SAMPLES, MOST_REPETITIONS = 3, 200

Work = Callable[[], object]


@dataclass
class Watch:
    warm_up: float
    run: float
    samples: int
    patience: float

    def median_seconds(self, work: Work) -> float:
        def once(repetitions: int) -> float:
            start = time.perf_counter()
            for _ in range(repetitions):
                work()
            if DEVICE == "cuda":
                torch.cuda.synchronize()
            return time.perf_counter() - start

        once(1)
        repetitions = min(max(int(2 * self.run / once(1)), 1), MOST_REPETITIONS)
        end = time.perf_counter() + self.warm_up
        while time.perf_counter() < end:
            once(repetitions)
        end = time.perf_counter() + self.patience
        samples: list[float] = []
        while len(samples) < self.samples and (
            len(samples) < FEW_SAMPLES or time.perf_counter() < end
        ):
            samples.append(once(repetitions) / repetitions)
        return statistics.median(samples)


def random(dtype: Any, *shape: int) -> Any:
    return (torch.rand(shape, device=DEVICE) - 0.5).to(dtype)


def matmul(dtype: Any, m: int, n: int, k: int) -> Work:
    a, b = random(dtype, m, k), random(dtype, n, k)
    return (lambda: b @ a[0]) if m == 1 else (lambda: a @ b.T)


def causal_attention(
    dtype: Any, heads: int, kv_heads: int, queries: int, keys: int, dim: int
) -> Work:
    q = random(dtype, 1, heads, queries, dim)
    k, v = (random(dtype, 1, kv_heads, keys, dim) for _ in range(2))
    return lambda: functional.scaled_dot_product_attention(
        q, k, v, is_causal=queries > 1, enable_gqa=True
    )


def convolution(wanted: int | None) -> Callable[..., Work]:
    """Wanted is the operand to give the gradient of, or None for the result."""

    def prepare(dtype: Any, **n: int) -> Work:
        layout = torch.channels_last if n["last"] else torch.contiguous_format
        side, window, groups = n["side"], n["window"], n["groups"]
        x = random(dtype, n["batch"], n["channels"], side, side)
        w = random(dtype, n["filters"], n["channels"] // groups, window, window)
        x, w = x.to(memory_format=layout), w.to(memory_format=layout)
        steps = [n["stride"]] * 2, [window // 2] * 2, [1, 1]
        if wanted is None:
            return lambda: functional.conv2d(x, w, None, *steps, groups)
        y = functional.conv2d(x, w, None, *steps, groups)
        mask = [operand == wanted for operand in range(3)]
        return lambda: torch.ops.aten.convolution_backward(
            y, x, w, None, *steps, False, [0, 0], groups, mask
        )

    return prepare


def max_pool(
    dtype: Any, batch: int, channels: int, side: int, window: int, stride: int
) -> Work:
    x = random(dtype, batch, channels, side, side)
    return lambda: functional.max_pool2d(x, window, stride, window // 2)


def kmeans_pass(dtype: Any, rows: int, columns: int, k: int) -> Work:
    data, centroids = random(dtype, rows, columns), random(dtype, k, columns)

    def work() -> object:
        lengths = centroids.square().sum(1)
        sums = torch.zeros_like(centroids)
        counts = torch.zeros(k, dtype=torch.int64, device=DEVICE)
        for part in data.split(1_000_000):
            labels = torch.addmm(lengths, part, centroids.T, alpha=-2).argmin(1)
            sums.index_add_(0, labels, part)
            counts += labels.bincount(minlength=k)
        return sums.cpu(), counts.cpu()

    return work


def nearest(dtype: Any, rows: int, columns: int, queries: int, k: int) -> Work:
    data, asked = random(dtype, rows, columns), random(dtype, queries, columns)
    return lambda: [
        torch.cdist(part, data).topk(k, largest=False).indices.cpu()
        for part in asked.split(256)
    ]


def chain(dtype: Any, steps: int, elements: int) -> Work:
    x = random(dtype, elements)

    def work() -> None:
        y = x
        for _ in range(steps):
            y = y * 1.001

    if DEVICE != "cuda":
        return work
    work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return lambda: (graph.replay(), x)  # the graph does not keep its input alive


def upload(dtype: Any, elements: int) -> Work:
    target = random(dtype, elements)
    source = torch.rand(elements).to(dtype)
    return lambda: target.copy_(source)


def add(dtype: Any, rows: int, columns: int) -> Work:
    a, b = random(dtype, rows, columns), random(dtype, rows, columns)
    return lambda: a + b


def gather(dtype: Any, rows: int, columns: int, indices: int) -> Work:
    table = random(dtype, rows, columns)
    picked = torch.randint(rows, (indices,), device=DEVICE)
    return lambda: table.index_select(0, picked)


def compact(dtype: Any, elements: int) -> Work:
    x, mask = random(dtype, elements), random(dtype, elements) > 0
    return lambda: x.masked_select(mask)


def fft(axis: int) -> Callable[..., Work]:
    def prepare(dtype: Any, rows: int, columns: int) -> Work:
        x = torch.view_as_complex(random(dtype, rows, columns, 2))
        return lambda: torch.fft.fft(x, dim=axis)

    return prepare


def on_matrix(function: Callable[..., object]) -> Callable[..., Work]:
    def prepare(dtype: Any, rows: int, columns: int, **rest: int) -> Work:
        x = random(dtype, rows, columns)
        return lambda: function(x, **rest)

    return prepare


OPERATIONS: dict[str, Callable[..., Work]] = {
    "matmul": matmul,
    "causal_attention": causal_attention,
    "conv_2d": convolution(None),
    "conv_2d_input_gradient": convolution(0),
    "conv_2d_filter_gradient": convolution(1),
    "max_pool_2d": max_pool,
    "kmeans_pass": kmeans_pass,
    "nearest": nearest,
    "chain": chain,
    "wide_chain": chain,
    "upload": upload,
    "add": add,
    "gather": gather,
    "fft": fft(1),
    "column_fft": fft(0),
    "real_fft": on_matrix(torch.fft.rfft),
    "gelu": on_matrix(functional.gelu),
    "cast_to_f16": on_matrix(lambda x: x.half()),
    "transpose": on_matrix(lambda x: x.T.contiguous()),
    "softmax": on_matrix(lambda x: x.softmax(1)),
    "rms_norm": on_matrix(lambda x: functional.rms_norm(x, x.shape[1:], eps=EPSILON)),
    "layer_norm": on_matrix(lambda x: functional.layer_norm(x, x.shape[1:])),
    "row_sum": on_matrix(lambda x: x.sum(1)),
    "column_sum": on_matrix(lambda x: x.sum(0)),
    "arg_max": on_matrix(lambda x: x.argmax(1)),
    "prefix_sum": on_matrix(lambda x: x.cumsum(1)),
    "argsort": on_matrix(lambda x: x.argsort(dim=1, stable=True)),
    "sort": on_matrix(lambda x: x.sort(dim=1, stable=True)),
    "histogram": on_matrix(lambda x, bins: [row.histc(bins, -0.5, 0.5) for row in x]),
    "compact": compact,
    "top_k": on_matrix(lambda x, k: x.topk(k)),
}


def main() -> None:
    if DEVICE == "cuda" and not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA device")
    torch.set_float32_matmul_precision("highest")
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    where = torch.cuda.get_device_name() if DEVICE == "cuda" else "the CPU"
    print(f"{torch.__version__} on {where}")
    for line in sys.stdin:
        name, operation, _, dtype, warm_up, run, samples, patience, *axes = line.split()
        if operation in OPERATIONS and dtype in TYPES:
            shape = {axis: int(n) for axis, n in (a.split("=") for a in axes)}
            watch = Watch(float(warm_up), float(run), int(samples), float(patience))
            seconds = watch.median_seconds(OPERATIONS[operation](TYPES[dtype], **shape))
            print(name, seconds, flush=True)


if __name__ == "__main__":
    main()

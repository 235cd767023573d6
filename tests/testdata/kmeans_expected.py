"""Writes kmeans_expected.json: scikit-learn's Lloyd in float64, from fixed rows.

Usage: python kmeans_expected.py GPT2_SAFETENSORS
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import sklearn  # type: ignore[import-untyped]
from numpy.typing import NDArray
from safetensors.numpy import load_file
from sklearn.cluster import KMeans  # type: ignore[import-untyped]

HERE = Path(__file__).parent


def lloyd(
    data: NDArray[np.float64], rows: list[int], iterations: int, tolerance: float
) -> dict[str, Any]:
    fit = KMeans(
        len(rows), init=data[rows], n_init=1, max_iter=iterations, tol=tolerance
    ).fit(data)
    return {
        "init_rows": rows,
        "max_iterations": iterations,
        "tolerance": tolerance,
        "iterations": int(fit.n_iter_),
        "inertia": float(fit.inertia_),
        "counts": np.bincount(fit.labels_, minlength=len(rows)).tolist(),
    }


def main() -> None:
    digits = np.loadtxt(HERE / "../../testdata/digits/digits.csv", delimiter=",")
    tokens = load_file(sys.argv[1])["wte.weight"].astype(np.float64)
    cases = {
        "digits": lloyd(digits, list(range(10)), 300, 1e-4),
        "digits, one iteration": lloyd(digits, list(range(10)), 1, 0),
        "digits, loose tolerance": lloyd(digits, list(range(10)), 300, 0.2),
        # No row is equally near two of these. scikit-learn settles such a tie by its
        # rounding, and with small clusters the other choice ends in another optimum.
        "digits, 100 clusters": lloyd(digits, list(range(10, 1700, 17)), 300, 0),
        # A repeated row leaves a cluster empty.
        "digits, empty cluster": lloyd(digits, [0, 0, 1, 2, 3, 4], 300, 0),
        "gpt2": lloyd(tokens, list(range(0, 48000, 3000)), 3, 0),
    }
    lines = [f"  {json.dumps(name)}: {json.dumps(c)}" for name, c in cases.items()]
    body = ",\n".join(lines)
    text = f'{{"scikit-learn": "{sklearn.__version__}", "cases": {{\n{body}\n}}}}\n'
    (HERE / "kmeans_expected.json").write_text(text)


if __name__ == "__main__":
    main()

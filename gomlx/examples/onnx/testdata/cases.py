"""Writes those of ONNX's own node cases that have only plain tensors to a file, as JSON Lines."""

import base64
import json
import sys
import warnings
from pathlib import Path

import numpy as np
from onnx.backend.test.case.node import collect_testcases

PLAIN = {"bool", "float16", "bfloat16", "float32", "float64"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def described(value: object) -> dict[str, object] | None:
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.name not in PLAIN:
        return None
    return {
        "type": value.dtype.name,
        "shape": value.shape,
        "bytes": encoded(value.tobytes()),
    }


def main(path: Path) -> None:
    warnings.simplefilter("ignore")  # the cases overflow on purpose
    with path.open("w") as file:
        for case in collect_testcases():
            if case.model is None or not case.data_sets:
                continue
            inputs, outputs = ([described(v) for v in x] for x in case.data_sets[0])
            if None not in inputs + outputs:
                line = {
                    "name": case.name,
                    "model": encoded(case.model.SerializeToString()),
                    "inputs": inputs,
                    "outputs": outputs,
                }
                print(json.dumps(line), file=file)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

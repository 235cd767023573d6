"""Writes the *.bin files beside it with llama.cpp's gguf package, for the tests of quantised weights.

TYPE.bin has a matrix of random blocks, and then its values as f32.
quantize.bin has f32 values, and then their blocks in Q8_0 and in Q4_0.
"""

from pathlib import Path

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, dequantize, quantize

FOLDER = Path(__file__).parent
ROWS, BLOCKS = 2, 3
# Where a block has its f16 scales.
SCALES = {"Q8_0": [0], "Q4_0": [0], "Q4_K": [0, 2], "Q6_K": [208]}
SCALES |= {"Q4_1": [0, 2], "Q5_0": [0], "Q5_1": [0, 2], "Q5_K": [0, 2]}


def main() -> None:
    random = np.random.default_rng(1)
    for name, offsets in SCALES.items():
        kind = GGMLQuantizationType[name]
        shape = (ROWS, BLOCKS, GGML_QUANT_SIZES[kind][1])
        blocks = random.integers(0, 256, shape, dtype=np.uint8)
        for at in offsets:
            scales = random.uniform(-1, 1, (ROWS, BLOCKS, 1)).astype("<f2")
            blocks[..., at : at + 2] = scales.view(np.uint8)
        values = dequantize(blocks.reshape(ROWS, -1), kind).astype("<f4")
        (FOLDER / f"{name.lower()}.bin").write_bytes(
            blocks.tobytes() + values.tobytes()
        )

    floats = random.normal(size=(8, 32)).astype("<f4")
    floats[1] = 0
    floats[2] = np.arange(-16, 16) / 2
    kinds = (GGMLQuantizationType.Q8_0, GGMLQuantizationType.Q4_0)
    parts = [floats, *(quantize(floats, kind) for kind in kinds)]
    (FOLDER / "quantize.bin").write_bytes(b"".join(part.tobytes() for part in parts))


if __name__ == "__main__":
    main()

"""Write mixed.gguf, which has Q4_1, Q5_0, Q5_1 and Q5_K side by side, and llama.cpp's logits in mixed.json.

mixed.py BIN    with llama.cpp's programs in BIN

Made with llama.cpp b9222, from the first layer of generate.py's q4_k_m.gguf.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
PROMPT = "the ships came in at dawn"
TYPES = {
    "attn_q": "q5_k",
    "attn_k": "q4_1",
    "attn_v": "q5_1",
    "attn_output": "q5_0",
    "ffn_gate": "q5_0",
    "ffn_up": "q5_0",
    "ffn_down": "q4_1",
}


def main(programs: Path, scratch: Path) -> None:
    def run(program: str, *arguments: Path | str) -> None:
        subprocess.run([programs / program, *arguments], check=True)

    def logits(model: Path, options: str = "") -> list[float]:
        saving = ["--save-logits", "--logits-output-dir", str(scratch)]
        options += " -dev none"
        run("llama-debug", "-m", model, "-p", PROMPT, *saving, *options.split())
        saved = np.fromfile(scratch / f"llamacpp-{model.stem}.bin", "<f4")
        return [round(float(value), 6) for value in saved]

    source, mixed, wide = HERE / "q4_k_m.gguf", HERE / "mixed.gguf", scratch / "f.gguf"
    flags = "--allow-requantize --prune-layers 1 --token-embedding-type q5_k"
    flags += "".join(f" --tensor-type {name}={kind}" for name, kind in TYPES.items())
    run("llama-quantize", *flags.split(), source, mixed, "q5_1")
    run("llama-quantize", "--allow-requantize", mixed, wide, "f32")
    case = {
        "prompt": PROMPT,
        "logits": logits(mixed),
        "f32_logits": logits(wide, "-ctk f32 -ctv f32 -fa off"),
    }
    (HERE / "mixed.json").write_text(json.dumps(case, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))

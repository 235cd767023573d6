"""Write the decoder's tiny models, and what transformers and llama.cpp make of them.

generate.py tiny        the folder llama/, and transformers.json
generate.py gguf BIN    the GGUF files and llamacpp.json, with llama.cpp's programs in BIN
generate.py real        smollm2.json

Made with transformers 5.27.1, torch 2.13.0 and llama.cpp b9222.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch  # type: ignore[import-not-found]
import transformers  # type: ignore[import-not-found]
from gguf import GGUFReader, GGUFValueType, GGUFWriter

HERE = Path(__file__).parent
TOKENIZER = HERE / "../../internal/tokenizer/testdata/smollm"
LAYERS, HEADS, KV_HEADS, HEAD_DIM, HIDDEN, VOCABULARY = 2, 4, 2, 16, 96, 664
LONG_PROMPT = "the ships came in at dawn"
TINY_PROMPTS = [LONG_PROMPT, "a", "it is the end"]
REAL_PROMPTS = [
    "The capital of France is",
    "def fibonacci(n):\n",
    "Once upon a time, in a café in 東京,",
    "1, 1, 2, 3, 5, 8,",
    (
        "<|im_start|>user\nWhy is the sky blue? Explain it as you would to a curious child "
        "of six who has just come home from a long day at the seaside.<|im_end|>\n"
        "<|im_start|>assistant\n"
    ),
]


def write_json(name: str, value: object) -> None:
    (HERE / name).write_text(json.dumps(value, separators=(",", ":")) + "\n")


def rounded(logits: Any) -> list[float]:
    return [round(float(value), 6) for value in logits]


def greedy(model: Any, tokenizer: Any, prompt: str, count: int) -> dict[str, Any]:
    """Go on past end tokens. The margin is the least lead of a chosen token."""
    ids = tokenizer(prompt).input_ids
    tokens: list[int] = []
    margin = float("inf")
    for _ in range(count):
        with torch.no_grad():
            logits = model(torch.tensor([ids + tokens]), logits_to_keep=1).logits[0, -1]
        best = logits.topk(2)
        margin = min(margin, float(best.values[0] - best.values[1]))
        tokens.append(int(best.indices[0]))
    return {
        "prompt": prompt,
        "prompt_tokens": ids,
        "tokens": tokens,
        "text": tokenizer.decode(tokens, skip_special_tokens=True),
        "margin": round(margin, 5),
        "last_logits": rounded(logits[:VOCABULARY]),
    }


def random_weights(random: np.random.Generator, shape: tuple[int, ...]) -> Any:
    """Gains are near one, and products keep the size of their input."""
    values = random.standard_normal(shape, dtype=np.float32)
    return 1 + values / 4 if len(shape) == 1 else values / shape[1] ** 0.5


def tiny() -> None:
    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=64,
        intermediate_size=HIDDEN,
        num_hidden_layers=LAYERS,
        num_attention_heads=HEADS,
        num_key_value_heads=KV_HEADS,
        max_position_embeddings=128,
        rms_norm_eps=1e-3,
        rope_parameters={
            "rope_type": "llama3",
            "rope_theta": 500.0,
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 48,
        },
    )
    model, random = transformers.LlamaForCausalLM(config), np.random.default_rng(1)
    for weights in model.parameters():
        # Once rounded to bf16, these are exact in f16 too.
        values = np.round(random_weights(random, tuple(weights.shape)) * 1024) / 1024
        weights.data = torch.from_numpy(values)
    folder = HERE / "llama"
    model.bfloat16().save_pretrained(folder)
    shutil.copy(TOKENIZER / "tokenizer.json", folder)

    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    model = transformers.LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32)
    cases = {"untied": [greedy(model, tokenizer, p, 8) for p in TINY_PROMPTS]}
    config.rope_parameters = {"rope_type": "linear", "rope_theta": 1e4, "factor": 2.0}
    tied = transformers.LlamaForCausalLM(config).float()
    tied.load_state_dict(model.state_dict())
    tied.lm_head.weight = tied.model.embed_tokens.weight
    cases["tied"] = [greedy(tied, tokenizer, LONG_PROMPT, 2)]
    write_json("transformers.json", cases)


def real() -> None:
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = transformers.LlamaForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    cases = [greedy(model, tokenizer, prompt, 32) for prompt in REAL_PROMPTS]
    for case in cases:
        del case["last_logits"][64:]
    write_json("smollm2.json", cases)


def write_f32_gguf(path: Path, width: int, like_llama3: bool) -> None:
    writer = GGUFWriter(path, "llama")
    for key, field in GGUFReader(TOKENIZER / "tokenizer.gguf").fields.items():
        if key.startswith("tokenizer."):
            inner = field.types[-1] if field.types[0] == GGUFValueType.ARRAY else None
            writer.add_key_value(key, field.contents(), field.types[0], inner)
    writer.add_block_count(LAYERS)
    writer.add_context_length(128)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_key_length(HEAD_DIM)
    writer.add_value_length(HEAD_DIM)
    writer.add_rope_dimension_count(HEAD_DIM)
    writer.add_layer_norm_rms_eps(1e-3)
    shapes = {"token_embd": (VOCABULARY, width), "output_norm": (width,)}
    if like_llama3:
        writer.add_rope_freq_base(500.0)
        writer.add_tensor("rope_freqs.weight", np.linspace(1, 8, 8, dtype=np.float32))
        shapes["output"] = (VOCABULARY, width)
    layer = {
        "attn_norm": (width,),
        "attn_q": (HEADS * HEAD_DIM, width),
        "attn_k": (KV_HEADS * HEAD_DIM, width),
        "attn_v": (KV_HEADS * HEAD_DIM, width),
        "attn_output": (width, HEADS * HEAD_DIM),
        "ffn_norm": (width,),
        "ffn_gate": (HIDDEN, width),
        "ffn_up": (HIDDEN, width),
        "ffn_down": (width, HIDDEN),
    }
    for i in range(LAYERS):
        shapes |= {f"blk.{i}.{name}": shape for name, shape in layer.items()}
    random = np.random.default_rng(width)
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", random_weights(random, shape))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def run(*command: Path | str) -> None:
    subprocess.run(command, check=True, capture_output=True)


def llama_logits(programs: Path, model: Path, *options: str) -> list[float]:
    with tempfile.TemporaryDirectory() as out:
        arguments = ["-p", LONG_PROMPT, "--save-logits", "--logits-output-dir", out]
        run(programs / "llama-debug", "-m", model, "-dev", "none", *arguments, *options)
        return rounded(np.fromfile(Path(out) / f"llamacpp-{model.stem}.bin", "<f4"))


def gguf(programs: Path) -> None:
    """llama.cpp rounds activations to suit the weights, so it also runs each file widened to f32."""
    cases = {}
    with tempfile.TemporaryDirectory() as scratch:
        source, wide = Path(scratch) / "source.gguf", Path(scratch) / "wide.gguf"
        for kind in ["f16", "q8_0", "q4_0", "q4_k_m"]:
            model = HERE / f"{kind}.gguf"
            write_f32_gguf(source, 256 if kind == "q4_k_m" else 64, kind == "q4_0")
            run(programs / "llama-quantize", source, model, kind)
            run(programs / "llama-quantize", "--allow-requantize", model, wide, "f32")
            in_f32 = ["-ctk", "f32", "-ctv", "f32", "-fa", "off"]
            cases[kind] = {
                "prompt": LONG_PROMPT,
                "logits": llama_logits(programs, model),
                "f32_logits": llama_logits(programs, wide, *in_f32),
            }
    write_json("llamacpp.json", cases)


match sys.argv[1:]:
    case ["tiny"]:
        tiny()
    case ["real"]:
        real()
    case ["gguf", programs]:
        gguf(Path(programs))
    case _:
        sys.exit(__doc__)

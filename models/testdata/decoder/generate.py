"""Write the decoder's tiny models, and what transformers and llama.cpp make of them.

generate.py tiny        the folder llama/, and transformers.json
generate.py gguf BIN    the GGUF files and llamacpp.json, with llama.cpp's programs in BIN
generate.py real        smollm2.json and smollm2_chat.json
generate.py choices     choices.json: what the limits on a draw leave, and a penalty
generate.py families BIN  the folders and files in families/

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
from gguf import MODEL_ARCH, GGUFReader, GGUFValueType, GGUFWriter, get_tensor_name_map

HERE = Path(__file__).parent
TOKENIZER = HERE / "../../internal/tokenizer/testdata/smollm"
LAYERS, HEADS, KV_HEADS, HEAD_DIM, HIDDEN, VOCABULARY = 2, 4, 2, 16, 96, 664
IN_F32 = ["-ctk", "f32", "-ctv", "f32", "-fa", "off"]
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
    write_json("smollm2_chat.json", chat(model, tokenizer))


def chat(model: Any, tokenizer: Any) -> list[dict[str, Any]]:
    messages = [{"role": "system", "content": "You answer in one short sentence."}]
    turns = []
    for question in [
        "What is the capital of France?",
        "And which river flows through it?",
    ]:
        messages.append({"role": "user", "content": question})
        prompt = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        )
        length = prompt.input_ids.shape[1]
        tokens = model.generate(**prompt, do_sample=False, max_new_tokens=32)[
            0, length:
        ]
        text = tokenizer.decode(tokens, skip_special_tokens=True)
        turns.append(
            {
                "messages": list(messages),
                "prompt_tokens": prompt.input_ids[0].tolist(),
                "tokens": tokens.tolist(),
                "text": text,
            }
        )
        messages.append({"role": "assistant", "content": text})
    return turns


def choices() -> None:
    model = transformers.LlamaForCausalLM.from_pretrained(
        HERE / "llama", dtype=torch.float32
    )
    prompt = torch.tensor([[11, 50, 97, 50]])
    limits: list[dict[str, Any]] = [
        {"top_k": 3},
        {"top_p": 0.08},
        {"min_p": 0.55},
        {"top_k": 8, "top_p": 0.5},
        {"top_k": 5, "top_p": 0.9, "min_p": 0.3, "temperature": 0.5},
    ]
    for limit in limits:
        settings = {"temperature": 1.0, "top_k": 0} | limit
        result = model.generate(
            prompt,
            do_sample=True,
            max_new_tokens=1,
            output_scores=True,
            return_dict_in_generate=True,
            **settings,
        )
        limit |= settings | {
            "allowed": result.scores[0][0].isfinite().nonzero()[:, 0].tolist()
        }
    # A penalty below 1 favours the tokens so far, so it acts on a random model at once.
    penalised = [
        {
            "repetition_penalty": penalty,
            "tokens": model.generate(
                prompt, do_sample=False, max_new_tokens=40, repetition_penalty=penalty
            )[0, prompt.shape[1] :].tolist(),
        }
        for penalty in [1.0, 1.8, 0.7]
    ]
    write_json(
        "choices.json",
        {"prompt": prompt[0].tolist(), "limits": limits, "penalised": penalised},
    )


def families(programs: Path) -> None:
    """Write a layer of each family, and the Qwens as GGUF too, which llama.cpp must read alike."""
    sizes = {
        "vocab_size": 64,
        "hidden_size": 64,
        "intermediate_size": HIDDEN,
        "num_hidden_layers": 1,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KV_HEADS,
        "max_position_embeddings": 128,
        "rms_norm_eps": 1e-3,
        "eos_token_id": None,
    }
    configs = {
        "qwen2": transformers.Qwen2Config(**sizes, tie_word_embeddings=True),
        "qwen3": transformers.Qwen3Config(**sizes, head_dim=8),
        "mistral": transformers.MistralConfig(**sizes, sliding_window=12),
        "biased": transformers.LlamaConfig(**sizes, attention_bias=True),
    }
    random, cases = np.random.default_rng(2), {}
    for name, config in configs.items():
        model, folder = (
            transformers.AutoModelForCausalLM.from_config(config),
            HERE / "families" / name,
        )
        for weights in model.parameters():
            weights.data = torch.from_numpy(
                random_weights(random, tuple(weights.shape))
            )
        model.bfloat16().save_pretrained(folder)
        model = transformers.AutoModelForCausalLM.from_pretrained(
            folder, dtype=torch.float32
        )
        prompt = [5, 60, 17, 33, 5, 41, 8]
        result = model.generate(
            torch.tensor([prompt]),
            max_new_tokens=5,
            output_logits=True,
            return_dict_in_generate=True,
        )
        cases[name] = {
            "prompt_tokens": prompt,
            "tokens": result.sequences[0, len(prompt) :].tolist(),
            "last_logits": rounded(result.logits[-1][0]),
        }
        if name.startswith("qwen"):
            with tempfile.TemporaryDirectory() as scratch:
                check_family_gguf(programs, model, Path(scratch) / "model.gguf")
    write_json("families/transformers.json", cases)


def check_family_gguf(programs: Path, model: Any, path: Path) -> None:
    """The tests make a Qwen's GGUF file by renaming its tensors. This shows llama.cpp to agree."""
    config, writer = model.config, GGUFWriter(path, model.config.model_type)
    copy_tokenizer(writer)
    model.resize_token_embeddings(VOCABULARY)
    add_sizes(writer, 1, config.hidden_size, model.model.layers[0].self_attn.head_dim)
    names = get_tensor_name_map(MODEL_ARCH[config.model_type.upper()], 1)
    for name, weights in model.named_parameters():
        renamed = names.get_name(name, (".weight", ".bias"))
        writer.add_tensor(str(renamed), weights.detach().numpy())
    finish(writer)
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(HERE / "llama")
    ours = greedy(model, tokenizer, LONG_PROMPT, 1)["last_logits"]
    np.testing.assert_allclose(llama_logits(programs, path, *IN_F32), ours, atol=1e-4)


def finish(writer: GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def copy_tokenizer(writer: GGUFWriter) -> None:
    for key, field in GGUFReader(TOKENIZER / "tokenizer.gguf").fields.items():
        if key.startswith("tokenizer."):
            inner = field.types[-1] if field.types[0] == GGUFValueType.ARRAY else None
            writer.add_key_value(key, field.contents(), field.types[0], inner)


def add_sizes(writer: GGUFWriter, layers: int, width: int, head_dim: int) -> None:
    writer.add_block_count(layers)
    writer.add_context_length(128)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_key_length(head_dim)
    writer.add_value_length(head_dim)
    writer.add_rope_dimension_count(head_dim)
    writer.add_layer_norm_rms_eps(1e-3)


def write_f32_gguf(path: Path, width: int, like_llama3: bool) -> None:
    writer = GGUFWriter(path, "llama")
    copy_tokenizer(writer)
    add_sizes(writer, LAYERS, width, HEAD_DIM)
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
    finish(writer)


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
            cases[kind] = {
                "prompt": LONG_PROMPT,
                "logits": llama_logits(programs, model),
                "f32_logits": llama_logits(programs, wide, *IN_F32),
            }
    write_json("llamacpp.json", cases)


match sys.argv[1:]:
    case ["tiny"]:
        tiny()
    case ["real"]:
        real()
    case ["choices"]:
        choices()
    case ["families", programs]:
        families(Path(programs))
    case ["gguf", programs]:
        gguf(Path(programs))
    case _:
        sys.exit(__doc__)

"""Write settings.json: what sentence-transformers gives when a model's files change."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import torch  # type: ignore[import-not-found]
from safetensors.torch import save_file
from sentence_transformers import SentenceTransformer  # type: ignore[import-not-found]

Json = dict[str, Any]

HERE = Path(__file__).parent
TEXTS = ["The Ferry leaves at the café, and the ferryman lights a lantern.", "A"]
CONFIG = json.loads((HERE / "bert/config.json").read_bytes())
MODEL = "config_sentence_transformers.json"
MODULE = "sentence_bert_config.json"
POOLING = "1_Pooling/config.json"
PROMPTS = {"prompts": {"query": "the ferry: ", "other": "a "}}
CASED = {"tokenizer_class": "BertTokenizer", "do_lower_case": False}
MODES = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
FLAGS = ["lasttoken", "weightedmean_tokens", "mean_sqrt_len_tokens"]


def modules(*later: str) -> list[Json]:
    """Return a modules.json."""
    paths = ["", "1_Pooling", *later]
    kinds = ["Transformer", "Pooling", *(path.split("_")[1] for path in later)]
    return [
        {"name": path or "0", "path": path, "type": f"sentence_transformers.models.{k}"}
        for path, k in zip(paths, kinds, strict=True)
    ]


# Each replaces files of the tiny BERT. None removes one.
CASES: dict[str, Json] = {
    "tokenizer_config.json wins": {"tokenizer_config.json": CASED},
    "the module's lower case": {
        "tokenizer_config.json": CASED,
        MODULE: {"do_lower_case": True, "tokenizer_args": {"truncation_side": "left"}},
    },
    "an older name": {
        MODULE: None,
        "sentence_distilbert_config.json": {"max_seq_length": 9},
    },
    "no modules.json": {"modules.json": None, MODULE: {"max_seq_length": 9}},
    "a causal model's last token": {
        "modules.json": None,
        "config.json": CONFIG | {"architectures": ["BertForCausalLM"]},
    },
    "a reranker's modules": {MODEL: {"model_type": "CrossEncoder"}},
    "prompts": {MODEL: PROMPTS | {"default_prompt_name": "other"}},
    "every pooling without the prompt": {
        "modules.json": modules(),
        MODEL: PROMPTS,
        POOLING: {
            "embedding_dimension": 32,
            "pooling_mode": MODES,
            "include_prompt": False,
        },
    },
    "older pooling flags": {
        POOLING: {"word_embedding_dimension": 32}
        | {f"pooling_mode_{flag}": True for flag in FLAGS}
    },
    "dense layers": {
        "modules.json": modules("2_Dense", "3_Normalize", "4_Dense"),
        MODEL: {"truncate_dim": 20},
    },
}
DENSE: dict[str, Json] = {
    "2_Dense": {"in_features": 32, "out_features": 96},
    "4_Dense": {
        "in_features": 96,
        "out_features": 32,
        "bias": False,
        "activation_function": "torch.nn.modules.linear.Identity",
    },
}


def write_dense() -> None:
    """Write the layers that each case finds in the model's folder."""
    torch.manual_seed(0)
    for name, config in DENSE.items():
        folder = HERE / "dense" / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "config.json").write_text(json.dumps(config) + "\n")
        sizes = config["in_features"], config["out_features"], "bias" not in config
        weights = torch.nn.Linear(*sizes).state_dict(prefix="linear.")
        save_file(weights, folder / "model.safetensors")


def answer(files: Json) -> Json:
    """Return the vectors of the texts, with the default prompt and as queries."""
    with tempfile.TemporaryDirectory() as folder:
        for source in ("bert", "dense"):
            shutil.copytree(HERE / source, folder, dirs_exist_ok=True)
        for name, content in files.items():
            if content is None:
                Path(folder, name).unlink()
            else:
                Path(folder, name).write_text(json.dumps(content), encoding="utf-8")
        model = SentenceTransformer(folder, device="cpu")
        vectors = {"vectors": model.encode(TEXTS), "queries": model.encode_query(TEXTS)}
    return {"files": files, "texts": TEXTS} | {
        key: [[float(str(x)) for x in row] for row in rows]
        for key, rows in vectors.items()
    }


if __name__ == "__main__":
    write_dense()
    lines = [
        f"{json.dumps(name)}:{json.dumps(answer(files), separators=(',', ':'))}"
        for name, files in CASES.items()
    ]
    (HERE / "settings.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")

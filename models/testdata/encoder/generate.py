"""Make the tiny encoders beside this script, and what sentence-transformers gives.

Each NAME.f32 holds a row of little-endian float32 for each text in texts.json.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import torch  # type: ignore[import-not-found]
import transformers  # type: ignore[import-not-found]
from sentence_transformers import SentenceTransformer  # type: ignore[import-not-found]

HERE = Path(__file__).parent
TOKENIZERS = HERE.parents[1] / "internal/tokenizer/testdata"
SIZES = {"hidden_size": 32, "num_attention_heads": 2, "max_position_embeddings": 32}


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")


def write_network(name: str, head: Any, dtype: Any, **config: object) -> Path:
    """Dtype is that of the embeddings. Other products would be slow to compile."""
    folder = HERE / name
    shutil.rmtree(folder, ignore_errors=True)
    source = TOKENIZERS / ("roberta" if name == "roberta" else "bert")
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(source / "tokenizer.json")
    )
    tokenizer.pad_token = "<unk>" if name == "roberta" else "[PAD]"
    tokenizer.save_pretrained(folder)
    model = head.from_config(
        transformers.AutoConfig.for_model(
            name,
            vocab_size=len(tokenizer),
            pad_token_id=tokenizer.pad_token_id,
            **SIZES,
            **config,
        )
    )
    # Fresh biases are zero and fresh gains one, which would hide their misuse.
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    model.base_model.embeddings.to(dtype)
    model.save_pretrained(folder)
    return folder


def write_modules(folder: Path, pooling: object, *later: str) -> None:
    paths = {"Transformer": "", "Pooling": "1_Pooling"} | {m: f"2_{m}" for m in later}
    modules = [
        {"name": str(i), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for i, (kind, path) in enumerate(paths.items())
    ]
    write_json(folder / "modules.json", modules)
    write_json(folder / "1_Pooling/config.json", pooling)


def write_expected(name: str, model: str | Path) -> None:
    texts = json.loads((HERE / "texts.json").read_text(encoding="utf-8"))
    encoder = SentenceTransformer(
        str(model), device="cpu", model_kwargs={"dtype": torch.float32}
    )
    encoder.encode(texts).astype("<f4").tofile(HERE / f"{name}.f32")


def main() -> None:
    torch.manual_seed(0)
    bare, with_head = transformers.AutoModel, transformers.AutoModelForMaskedLM

    # Laid out as all-MiniLM-L6-v2 is.
    folder = write_network(
        "bert", bare, torch.float32, num_hidden_layers=2, intermediate_size=96
    )
    flags = {"pooling_mode_cls_token": False, "pooling_mode_mean_tokens": True}
    write_modules(folder, {"word_embedding_dimension": 32} | flags, "Normalize")
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": 30})
    write_expected("bert", folder)

    # A plain transformers folder, with a prefix on its tensors.
    folder = write_network(
        "roberta",
        with_head,
        torch.float32,
        num_hidden_layers=1,
        intermediate_size=96,
        layer_norm_eps=0.01,
        type_vocab_size=1,
    )
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    pad = json.loads((folder / "config.json").read_text())["pad_token_id"]
    settings["model_max_length"] = SIZES["max_position_embeddings"] - pad - 1
    write_json(folder / "tokenizer_config.json", settings)
    write_expected("roberta", folder)

    # Half-float tables, joined poolings, a default prompt and fewer dimensions.
    folder = write_network(
        "distilbert", bare, torch.float16, n_layers=1, hidden_dim=96, activation="relu"
    )
    write_modules(folder, {"embedding_dimension": 32, "pooling_mode": ["max", "cls"]})
    write_json(
        folder / "config_sentence_transformers.json",
        {"prompts": {"q": "query: "}, "default_prompt_name": "q", "truncate_dim": 50},
    )
    write_expected("distilbert", folder)

    write_expected("all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2")


if __name__ == "__main__":
    main()

"""Make the tiny encoders beside this script, and what sentence-transformers gives.

Each NAME.f32 holds a row of little-endian float32 for each text in texts.json.
scores.json holds the scores that each reranker gives them, for each of some queries.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import torch  # type: ignore[import-not-found]
import transformers  # type: ignore[import-not-found]
from sentence_transformers import (  # type: ignore[import-not-found]
    CrossEncoder,
    SentenceTransformer,
)

HERE = Path(__file__).parent
TOKENIZERS = HERE.parents[1] / "internal/tokenizer/testdata"
SIZES = {"hidden_size": 32, "num_attention_heads": 2, "max_position_embeddings": 32}
# The tokenizer of each architecture, and its padding token.
VOCABULARIES = {
    "roberta": ("roberta", "<unk>"),
    "xlm-roberta": ("unigram", "<pad>"),
    "bert": ("bert", "[PAD]"),
    "distilbert": ("bert", "[PAD]"),
}
QUERIES = ["When does the ferry leave?", "a ferry " * 9]


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")


def write_network(name: str, head: Any, dtype: Any, **config: object) -> Path:
    """Dtype is that of the embeddings. Other products would be slow to compile."""
    folder = HERE / name
    shutil.rmtree(folder, ignore_errors=True)
    architecture = name.removeprefix("rerank-")
    source, pad = VOCABULARIES[architecture]
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(TOKENIZERS / source / "tokenizer.json")
    )
    tokenizer.pad_token = pad
    tokenizer.save_pretrained(folder)
    model = head.from_config(
        transformers.AutoConfig.for_model(
            architecture,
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


def scores(model: str | Path) -> dict[str, list[float]]:
    texts = json.loads((HERE / "texts.json").read_text(encoding="utf-8"))
    reranker = CrossEncoder(
        str(model), device="cpu", model_kwargs={"dtype": torch.float32}
    )
    return {
        query: [float(str(x)) for x in reranker.predict([(query, t) for t in texts])]
        for query in QUERIES
    }


def write_rerankers() -> None:
    torch.manual_seed(1)
    head = transformers.AutoModelForSequenceClassification
    sizes = {"num_hidden_layers": 1, "intermediate_size": 96, "num_labels": 1}
    bert_class = {"tokenizer_class": "BertTokenizer"}

    # Laid out as ms-marco-MiniLM-L6-v2 is.
    identity = {"sbert_ce_default_activation_function": "torch.nn.Identity"}
    bert = write_network("rerank-bert", head, torch.float32, **sizes, **identity)
    write_json(bert / "tokenizer_config.json", bert_class)

    # A plain folder, whose scores go through a sigmoid.
    roberta = write_network(
        "rerank-xlm-roberta", head, torch.float32, **sizes, type_vocab_size=1
    )
    write_json(roberta / "tokenizer_config.json", {"model_max_length": 30})

    # As CrossEncoder saves it, with a prompt and an activation of its own.
    distilbert = write_network(
        "rerank-distilbert",
        head,
        torch.float32,
        n_layers=1,
        hidden_dim=96,
        num_labels=1,
    )
    write_json(distilbert / "tokenizer_config.json", bert_class)
    CrossEncoder(
        str(distilbert),
        max_length=25,
        activation_fn=torch.nn.Tanh(),
        prompts={"q": "a "},
        default_prompt_name="q",
    ).save(str(distilbert), create_model_card=False)

    models: list[str | Path] = [bert, roberta, distilbert]
    models.append("cross-encoder/ms-marco-MiniLM-L6-v2")
    expected = {Path(model).name: scores(model) for model in models}
    (HERE / "scores.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")


def write_real() -> None:
    for name in ("all-MiniLM-L6-v2", "paraphrase-multilingual-MiniLM-L12-v2"):
        write_expected(name, f"sentence-transformers/{name}")


def write_encoders() -> None:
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


if __name__ == "__main__":
    write_encoders()
    write_rerankers()
    write_real()

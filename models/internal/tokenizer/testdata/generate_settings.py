"""Write settings.jsonl: what transformers makes of the files beside a tokenizer."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer  # type: ignore[import-not-found]

Json = dict[str, Any]

HERE = Path(__file__).parent
CONFIG = "tokenizer_config.json"
LIMIT = 14
TEXTS = [
    "",
    "The Ferry, café 渡船",
    " a  1 <s>b </s> [SEP] <mask> <tool> <new>",
    "ﬁne e\u0301 ",
    "a",
    "the ferry",
]


def case(base: str, model: str, files: Json | None = None, **settings: object) -> Json:
    """Return a tokenizer.json's name, and the files that go beside it."""
    config = {"model_type": model, "vocab_size": 2000}
    beside = {"config.json": config, CONFIG: settings, **(files or {})}
    return {"base": base, "files": beside}


def as_written(base: str, model: str, **settings: object) -> Json:
    """Return a case whose class takes all of tokenizer.json."""
    return case(
        base, model, None, tokenizer_class="PreTrainedTokenizerFast", **settings
    )


def llama(base: str, model: str = "llama", **settings: object) -> Json:
    """Return a case of Llama's class."""
    return case(base, model, None, tokenizer_class="LlamaTokenizer", **settings)


CASES = [
    case("bert", "bert"),
    case("bert", "bert", do_lower_case=False),
    case("bert", "bert", strip_accents=False, tokenize_chinese_chars=False),
    case("bert", "bert", truncation_side="left", sep_token="[MASK]"),
    case("bert", "bert", split_special_tokens=True),
    case("bert", "bert", model_input_names=["input_ids", "attention_mask"]),
    case("bert", "bert", additional_special_tokens=["<new>"]),
    case("bert", "bert", extra_special_tokens={"tool_token": "<tool>"}),
    case("bert", "bert", {"special_tokens_map.json": {"cls_token": "[MASK]"}}),
    case("bert", "distilbert", tokenizer_class="DistilBertTokenizerFast"),
    as_written("bert", "bert", do_lower_case=False),
    case("roberta", "roberta", pad_token="<unk>"),
    case("roberta", "roberta", pad_token="<unk>", add_prefix_space=True),
    as_written("roberta", "roberta", add_prefix_space=False),
    case("gpt2", "llama", tokenizer_class="GPT2Tokenizer", add_prefix_space=True),
    case("gpt2", "qwen2", tokenizer_class="LlamaTokenizer", add_bos_token=True),
    case("qwen2", "qwen3", add_prefix_space=True),
    case("unigram", "xlm-roberta"),
    case("unigram", "xlm-roberta", add_prefix_space=False),
    as_written("unigram", "bert", do_lower_case=True),
    llama("llama2"),
    llama("llama2", legacy=True, add_bos_token=False),
    llama("llama2", add_prefix_space=False),
    llama("llama2", "mistral"),
    llama("llama2-metaspace", "mistral", legacy=True),
    llama("llama3"),
]


def added_token_cases() -> list[Json]:
    """Return cases that add a token after the last of BERT's."""
    size = len(
        json.loads((HERE / "bert/tokenizer.json").read_bytes())["model"]["vocab"]
    )
    listed = {str(size): {"content": "<NEW>", "special": False, "normalized": True}}
    return [
        case("bert", "bert", added_tokens_decoder=listed),
        case("bert", "bert", {"added_tokens.json": {"<NEW>": size}}),
    ]


def answer(each: Json) -> Json:
    """Return the tokens of each text, and of each with the next within LIMIT."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(HERE / each["base"] / "tokenizer.json", folder)
        for name, content in each["files"].items():
            Path(folder, name).write_text(json.dumps(content), encoding="utf-8")
        tokenizer = AutoTokenizer.from_pretrained(folder)
    ids = tokenizer(TEXTS)["input_ids"]
    decoded = [tokenizer.decode(row, skip_special_tokens=True) for row in ids]
    result = {"texts": TEXTS, "ids": ids, "decoded": decoded}
    # The file of BERT has no template for a pair; its class has.
    if len(ids[0]) == 2 and (
        each["base"] != "bert" or "Bert" in type(tokenizer).__name__
    ):
        seconds = TEXTS[1:] + TEXTS[:1]
        pairs = tokenizer(TEXTS, seconds, truncation=True, max_length=LIMIT)
        result |= {"limit": LIMIT, "pairs": pairs["input_ids"]}
        result |= {"types": pairs.get("token_type_ids")}
    return result


if __name__ == "__main__":
    with (HERE / "settings.jsonl").open("w", encoding="utf-8") as out:
        for each in CASES + added_token_cases():
            line = each | answer(each)
            print(json.dumps(line, ensure_ascii=False, separators=(",", ":")), file=out)

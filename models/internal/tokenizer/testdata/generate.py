"""Train the small tokenizers beside this script, and write expected.jsonl.

The trainers break ties at random, so a folder that exists is kept.

With arguments, only write what Hugging Face makes of random texts, for
SCORIA_TEST_TOKENIZER_CASES: generate.py COUNT OUT.jsonl FOLDER...
"""

import base64
import io
import json
import random
import sys
import tempfile
import unicodedata
from pathlib import Path
from typing import Any

from gguf import GGUFWriter, TokenType
from sentencepiece import (  # type: ignore[import-not-found]
    SentencePieceTrainer,
    sentencepiece_model_pb2,
)
from tokenizers import Tokenizer
from tokenizers.pre_tokenizers import ByteLevel
from tokenizers.trainers import BpeTrainer, WordPieceTrainer

# The parts of a tokenizer are written as tokenizer.json has them.
Json = dict[str, Any]

HERE = Path(__file__).parent
CORPUS = (HERE / "corpus.txt").read_text(encoding="utf-8")
GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN2 = LLAMA3.replace(r"\p{N}{1,3}", r"\p{N}")
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
TEKKEN = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{UPPER}*{LOWER}+|[^\r\n\p{{L}}\p{{N}}]?{UPPER}+{LOWER}*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# A few of SentencePiece's replacements, as code points: all of them take 240 KB.
RULES = "9\t20\nA\t20\nA0\t20\n7\t\nFB01\t66 69\nFF15\t35\nB2\t32\n65 301\tE9\n"
MARKERS = ["<unk>", "<s>", "</s>"]
BERT_MARKERS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
FRAGMENTS = [
    *MARKERS,
    *BERT_MARKERS,
    *[
        "<|endoftext|>",
        "<|im_start|>",
        "<mask>",
        "<tool>",
        "<tool>s",
        "Ferry",
        "<0x41>",
    ],
    *[" ", " ", "  ", "    ", "\t", "\n", "\n\n", "\r\n", "\xa0", "\u3000", "\u2028"],
    *[
        "\0",
        "\x07",
        "\x0b",
        "\x1c",
        "\x7f",
        "\x85",
        "\xad",
        "\u200b",
        "\ufeff",
        "\ufffd",
    ],
    *["'s", "'S", "'\u017f", "'LL", "'", "##", "▁", "e\u0301", "\u0301", "ﬁ", "İ", "Σ"],
    *["7", "42", "00000", "²", "Ⅷ", "٣٤", "５", "🙂", "👩‍👩‍👧", "𠀀", "한", "_", "$+"],
]
CHARACTERS = [
    chr(code)
    for code in range(0x20400)
    if unicodedata.category(chr(code)) not in ("Cn", "Cs")
    and chr(code) not in "\u166d\u1734\u1885\u1886\ua9bd\U000111c9"  # changed category
]


def part(kind: str, **fields: object) -> Json:
    """Return a component."""
    return {"type": kind, **fields}


def byte_level(*, regex: bool = True, space: bool = False) -> Json:
    """Return the pre-tokenizer or decoder of a byte-level vocabulary."""
    return part("ByteLevel", add_prefix_space=space, trim_offsets=True, use_regex=regex)


def splits(*patterns: str) -> Json:
    """Return a byte-level pre-tokenizer with patterns of its own."""
    steps = [
        part("Split", pattern={"Regex": pattern}, behavior="Isolated", invert=False)
        for pattern in patterns
    ]
    return part("Sequence", pretokenizers=[*steps, byte_level(regex=False)])


def template(vocab: Json, before: str, after: str = "") -> Json:
    """Return a post-processor that puts tokens around the text."""
    names = [name for name in (before, after) if name]
    single = [{"SpecialToken": {"id": name, "type_id": 0}} for name in names]
    single.insert(1, {"Sequence": {"id": "A", "type_id": 0}})
    tokens = {n: {"id": n, "ids": [vocab[n]], "tokens": [n]} for n in names}
    return part("TemplateProcessing", single=single, pair=single, special_tokens=tokens)


def add_token(file: Json, content: str, **flags: bool) -> None:
    """Append an added token."""
    ids = [*file["model"]["vocab"].values(), *(t["id"] for t in file["added_tokens"])]
    names = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    token = {"id": max(ids) + 1, "content": content, **dict.fromkeys(names, False)}
    file["added_tokens"].append(token | flags)


def train(model: Json, markers: list[str], size: int, **parts: Json) -> Json:
    """Return the tokenizer.json of a tokenizer trained on the corpus."""
    untrained = {"version": "1.0", "model": {"vocab": {}, **model}, **parts}
    tokenizer = Tokenizer.from_str(json.dumps(untrained))
    kind = WordPieceTrainer if model["type"] == "WordPiece" else BpeTrainer
    trainer = kind(vocab_size=size, special_tokens=markers, show_progress=False)
    tokenizer.train_from_iterator([CORPUS], trainer)
    file: Json = json.loads(tokenizer.to_str())
    return file


def train_byte_level(pre_tokenizer: Json, *, all_bytes: bool = True) -> Json:
    """Train with merges that cross words, so that a wrong split shows."""
    model = part("BPE", merges=[])
    parts = {"pre_tokenizer": byte_level(regex=False), "decoder": byte_level()}
    file = train(model, MARKERS, 560, **parts) | {"pre_tokenizer": pre_tokenizer}
    vocab = file["model"]["vocab"]
    for character in sorted(ByteLevel.alphabet()) if all_bytes else []:
        vocab.setdefault(character, len(vocab))
    for spaces in ("Ġ", "ĠĠ", "Ċ"):
        if 2 * spaces not in vocab:
            vocab[2 * spaces] = len(vocab)
            file["model"]["merges"].append([spaces, spaces])
    return file


def train_unigram() -> Json:
    """Return a tokenizer laid out as that of XLM-RoBERTa is."""
    trained = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rules.tsv").write_text(RULES, encoding="utf-8")
        SentencePieceTrainer.train(
            sentence_iterator=iter(CORPUS.splitlines()),
            model_writer=trained,
            normalization_rule_tsv=f"{folder}/rules.tsv",
            vocab_size=400,
            hard_vocab_limit=False,
            minloglevel=2,
        )
    model = sentencepiece_model_pb2.ModelProto.FromString(trained.getvalue())
    markers = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    vocab = [[marker, 0.0] for marker in markers]
    vocab += [[p.piece, p.score] for p in model.pieces if p.piece not in markers]
    table = base64.b64encode(model.normalizer_spec.precompiled_charsmap).decode()
    mark = part("Metaspace", replacement="▁", prepend_scheme="always", split=True)
    file = {
        "model": part("Unigram", vocab=vocab, unk_id=3),
        "normalizer": part("Precompiled", precompiled_charsmap=table),
        "pre_tokenizer": part(
            "Sequence", pretokenizers=[part("WhitespaceSplit"), mark]
        ),
        "post_processor": part("RobertaProcessing", cls=["<s>", 0], sep=["</s>", 2])
        | {"trim_offsets": True, "add_prefix_space": True},
        "decoder": mark,
    }
    tokenizer = Tokenizer.from_str(json.dumps(file))
    tokenizer.add_special_tokens(markers)
    return dict(json.loads(tokenizer.to_str()))


def with_bytes(unigram: Json) -> Json:
    """Return a Unigram tokenizer with byte fallback, and the steps of newer files."""
    vocab = unigram["model"]["vocab"] + [[f"<0x{b:02X}>", 0.0] for b in range(240)]
    steps = [unigram["normalizer"], part("Strip", strip_left=False, strip_right=True)]
    steps += [part("Replace", pattern={"Regex": " {2,}"}, content="▁")]
    return unigram | {
        "model": unigram["model"] | {"vocab": vocab, "byte_fallback": True},
        "normalizer": part("Sequence", normalizers=steps),
        "pre_tokenizer": unigram["decoder"],
    }


def train_all() -> dict[str, Json]:
    """Return a tokenizer of each family."""
    bert = train(
        part(
            "WordPiece",
            unk_token="[UNK]",
            continuing_subword_prefix="##",
            max_input_chars_per_word=100,
        ),
        BERT_MARKERS,
        600,
        normalizer=part(
            "BertNormalizer", clean_text=True, handle_chinese_chars=True, lowercase=True
        ),
        pre_tokenizer=part("BertPreTokenizer"),
        decoder=part("WordPiece", prefix="##", cleanup=True),
    )
    bert["post_processor"] = template(bert["model"]["vocab"], "[CLS]", "[SEP]")

    digits = part("Digits", individual_digits=True)
    smollm = part("Sequence", pretokenizers=[digits, byte_level()])

    llama3 = train_byte_level(splits(LLAMA3))
    vocab = llama3["model"]["vocab"]
    vocab["Ġlantern"] = vocab.get("Ġlantern", len(vocab))  # that no merge makes
    llama3["model"]["ignore_merges"] = True
    steps = [byte_level(), template(vocab, "<s>")]
    llama3["post_processor"] = part("Sequence", processors=steps)
    add_token(llama3, "<tool>")

    roberta = train_byte_level(byte_level(space=True), all_bytes=False)
    roberta["normalizer"] = part(
        "Sequence", normalizers=[part("NFC"), part("Lowercase")]
    )
    roberta["post_processor"] = part(
        "RobertaProcessing", cls=["<s>", 1], sep=["</s>", 2]
    )
    roberta["post_processor"] |= {"trim_offsets": True, "add_prefix_space": True}
    add_token(roberta, "<mask>", lstrip=True, special=True)
    add_token(roberta, "<tool>", rstrip=True)
    add_token(roberta, "<tool>s")
    add_token(roberta, "Ferry", single_word=True, normalized=True)

    mark = part("Metaspace", replacement="▁", prepend_scheme="first", split=True)
    pieces = part("BPE", merges=[], unk_token="<unk>", fuse_unk=True)
    metaspace = train(pieces, MARKERS, 560, pre_tokenizer=mark, decoder=mark)

    llama2 = train(pieces, MARKERS, 560, pre_tokenizer=mark)
    vocab = llama2["model"]["vocab"]
    for token in ["▁▁", "▁▁▁▁", *(f"<0x{byte:02X}>" for byte in range(256))]:
        vocab[token] = len(vocab)
    # As in a conversion from SentencePiece, any two halves of a token merge.
    llama2["model"]["merges"] = [
        [token[:i], token[i:]]
        for token in vocab
        for i in range(1, len(token))
        if token[:i] in vocab and token[i:] in vocab
    ]
    llama2["model"]["byte_fallback"] = True
    llama2["post_processor"] = template(vocab, "<s>")
    steps = [
        part("Replace", pattern={"String": "▁"}, content=" "),
        part("ByteFallback"),
    ]
    steps += [part("Fuse"), part("Strip", content=" ", start=1, stop=0)]
    llama2["decoder"] = part("Sequence", decoders=steps)
    steps = [part("Prepend", prepend="▁")]
    steps += [part("Replace", pattern={"String": " "}, content="▁")]
    legacy = {"pre_tokenizer": None, "normalizer": part("Sequence", normalizers=steps)}

    tekken = train_byte_level(splits(TEKKEN))
    tekken["model"]["ignore_merges"] = True
    tekken["post_processor"] = template(tekken["model"]["vocab"], "<s>")

    unigram = train_unigram()
    default = splits(r"[\p{P}$+<=>^~|]+", GPT2, r"\p{N}+", "[0-9][0-9][0-9]")
    return {
        "bert": bert,
        "gpt2": train_byte_level(byte_level()),
        "smollm": train_byte_level(smollm),
        "llama3": llama3,
        "default": train_byte_level(default),
        "roberta": roberta,
        "qwen2": train_byte_level(splits(QWEN2)) | {"normalizer": part("NFC")},
        "tekken": tekken,
        "unigram": unigram,
        "unigram-bytes": with_bytes(unigram),
        "metaspace": metaspace,
        "llama2": llama2 | legacy,
        "llama2-metaspace": llama2 | {"pre_tokenizer": mark | {"split": False}},
    }


def write_gguf(path: Path, file: Json, pre: str | None) -> None:
    """Write a tokenizer as GGUF metadata: byte-level with pre, else SentencePiece."""
    ids = file["model"]["vocab"] | {t["content"]: t["id"] for t in file["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    types = [TokenType.BYTE if "<0x" in t else TokenType.NORMAL for t in tokens]
    for token in file["added_tokens"]:
        kind = TokenType.CONTROL if token["special"] else TokenType.USER_DEFINED
        types[token["id"]] = kind
    writer = GGUFWriter(path, "llama")
    writer.add_tokenizer_model("gpt2" if pre else "llama")
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_bos_token_id(ids["<s>"])
    writer.add_eos_token_id(ids["</s>"])
    if pre:
        writer.add_tokenizer_pre(pre)
        writer.add_token_merges([" ".join(pair) for pair in file["model"]["merges"]])
    else:
        writer.add_token_scores([-float(i) for i in range(len(tokens))])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


def random_text(rng: random.Random) -> str:
    """Mix runs of the corpus, awkward fragments and any characters."""
    text = ""
    for _ in range(rng.randrange(1, 9)):
        start = rng.randrange(len(CORPUS))
        run = CORPUS[start : start + rng.randrange(1, 14)]
        awkward = "".join(rng.choices(FRAGMENTS, k=rng.randrange(1, 4)))
        text += rng.choices([run, awkward, rng.choice(CHARACTERS)], [3, 3, 1])[0]
    return text


def write_cases(path: Path, count: int, folders: dict[str, Path]) -> None:
    """Write each folder's tokens for some texts, and their decoding, one a line."""
    rng = random.Random(1)
    texts = ["", " ", "a" * 100, "a" * 101, "the Ferry, the ferryman, a lantern"]
    texts += ["a \t<tool> \n b <mask> c <tool>s d"]
    texts += CORPUS.splitlines() + [random_text(rng) for _ in range(count)]
    with path.open("w", encoding="utf-8") as out:
        for name, folder in folders.items():
            tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            tokenizer.no_padding()
            tokenizer.no_truncation()
            ids = [tokenizer.encode(text).ids for text in texts]
            decoded = [tokenizer.decode(each) for each in ids]
            cases = {"folder": name, "texts": texts, "ids": ids, "decoded": decoded}
            print(compact(cases), file=out)


def compact(value: Json) -> str:
    """Return JSON on one line."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def write_fixtures() -> None:
    """Write every tokenizer in each form that it can take."""
    files = train_all()
    pres = {"gpt2": "gpt-2", "llama3": "llama-bpe", "llama2": None}
    pres |= {name: name for name in ("smollm", "default", "qwen2", "tekken")}
    for name, file in files.items():
        folder = HERE / name
        if folder.exists():
            continue
        folder.mkdir()
        (folder / "tokenizer.json").write_text(compact(file), encoding="utf-8")
        if name in pres:
            write_gguf(folder / "tokenizer.gguf", file, pres[name])
        if name == "bert":
            lines = "".join(token + "\n" for token in file["model"]["vocab"])
            (folder / "vocab.txt").write_text(lines, encoding="utf-8")
    write_cases(
        HERE / "expected.jsonl", 100, {name: Path(HERE, name) for name in files}
    )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        given = {str(Path(name).resolve()): Path(name) for name in sys.argv[3:]}
        write_cases(Path(sys.argv[2]), int(sys.argv[1]), given)
    else:
        write_fixtures()

"""Write reference.json: what the Python libraries make of each stage, on a few pages of the manual."""

import json
from pathlib import Path
from typing import Any

import torch  # type: ignore[import-not-found]
import transformers  # type: ignore[import-not-found]
from sentence_transformers import (  # type: ignore[import-not-found]
    CrossEncoder,
    SentenceTransformer,
)

HERE = Path(__file__).parent
PAGES = ["limits.md", "profiling.md", "tuning.md"]
QUESTION = "Which command finds the fastest kernels for my card?"
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def cut(page: str, tokenizer: Any) -> list[str]:
    passages = [""]
    for line in page.splitlines(keepends=True):
        if len(tokenizer(passages[-1] + line).input_ids) > 128 or line.startswith("#"):
            passages.append("")
        passages[-1] += line
    return [passage for passage in passages if passage.strip()]


def answer(model: Any, context: str) -> str:
    tokenizer = transformers.AutoTokenizer.from_pretrained(CHAT_MODEL)
    messages = [
        {
            "role": "system",
            "content": "Answer the question from the text, in one sentence.",
        },
        {"role": "user", "content": f"{context}\nQuestion: {QUESTION}"},
    ]
    prompt = tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, return_tensors="pt"
    )
    tokens = model.generate(**prompt, do_sample=False, max_new_tokens=48)[0]
    return str(
        tokenizer.decode(tokens[prompt.input_ids.shape[1] :], skip_special_tokens=True)
    )


def main() -> None:
    encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    reranker = CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2")
    decoder = transformers.AutoModelForCausalLM.from_pretrained(
        CHAT_MODEL, dtype=torch.float32
    )
    pages = {name: (HERE.parents[2] / "docs" / name).read_text() for name in PAGES}
    passages = [
        passage for page in pages.values() for passage in cut(page, encoder.tokenizer)
    ]

    nearest = encoder.similarity(encoder.encode([QUESTION]), encoder.encode(passages))[
        0
    ].topk(8)
    candidates = [passages[i] for i in nearest.indices]
    scores = reranker.predict([(QUESTION, passage) for passage in candidates])
    best = [candidates[i] for i in (-scores).argsort()[:2]]

    # The files hold the encoders in f32 and the decoder in bf16.
    widths = [(encoder, 4), (reranker, 4), (decoder, 2)]
    reference = {
        "Question": QUESTION,
        "Pages": pages,
        "WeightBytes": sum(
            p.numel() * width for m, width in widths for p in m.parameters()
        ),
        "Passages": passages,
        "Nearest": nearest.indices.tolist(),
        "Distances": (1 - nearest.values).tolist(),
        "Scores": scores.tolist(),
        "Answer": answer(decoder, "\n".join(best)),
    }
    (HERE / "reference.json").write_text(json.dumps(reference) + "\n")


main()

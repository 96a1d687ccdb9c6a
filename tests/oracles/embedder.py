"""Sentence embeddings by transformers: the mean state of at most 256 tokens, at unit length."""

from typing import Any

import torch
from common import save
from transformers import AutoModel, AutoTokenizer

NAME = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["def add(a, b):\n    return a + b\n", "Größe → 😊", "", "for item in items: total += item\n" * 60]


def main() -> None:
    tokenizer: Any = AutoTokenizer.from_pretrained(NAME)
    model = AutoModel.from_pretrained(NAME)
    rows = []
    for text in TEXTS:
        with torch.no_grad():
            states = model(**tokenizer(text, truncation=True, max_length=256, return_tensors="pt")).last_hidden_state
        mean = states[0].mean(0).double()
        rows.append({"text": text, "embedding": (mean / mean.norm()).round(decimals=6).tolist()})
    save("embedder-expected.json", rows)


if __name__ == "__main__":
    main()

"""Real embeddings of a corpus's `body` texts, made once and kept in a folder."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.corpus import Corpus

MODEL = "Xenova/all-MiniLM-L6-v2"
DOCUMENTS = 50_000
QUERIES = 500
TOKENS = 24  # the start of each text: the model's cost grows with every token
BATCH = 64

Vectors = NDArray[np.float32]


def embeddings(corpus: Path, folder: Path) -> tuple[Vectors, Vectors]:
    """Unit vectors of the first documents, and of the next few, which serve as queries."""
    path = folder / f"{corpus.resolve().name}.npy"
    if not path.exists():
        vectors = embed([json.loads(line)["body"] for line in Corpus(corpus, DOCUMENTS + QUERIES).lines])
        folder.mkdir(parents=True, exist_ok=True)
        np.save(path, vectors)
    vectors = np.load(path)
    return vectors[:-QUERIES], vectors[-QUERIES:]


def embed(texts: list[str]) -> Vectors:
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.truncation, tokenizer.padding = Truncation(max_length=TOKENS), None
    encode = tokenizer.compile().encode
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model_quantized.onnx"), options)
    sums = []
    for start in range(0, len(texts), BATCH):
        tokens = [encode(text).ids for text in texts[start : start + BATCH]]
        ids = np.array([np.pad(each, (0, TOKENS - len(each))) for each in tokens], np.int64)
        mask = (ids != 0).astype(np.int64)
        states = model.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})[0]
        sums.append((states * mask[:, :, None]).sum(axis=1))
    vectors = np.concatenate(sums)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)

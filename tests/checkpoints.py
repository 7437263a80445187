"""Small seeded checkpoints of every family, in transformers' layout."""

import json
import shutil

import numpy as np
from safetensors.numpy import save_file

from bertqa import cache

VOCAB = cache.shipped("vocab") / "vocab.txt"
RECORDED_LENGTHS = [9, 4, 6]

# Head sizes 32, 64 and 24, and each family's quirks.
FAMILIES = {
    "bert": {"hidden": 64, "heads": 2},
    "distilbert": {"hidden": 128, "heads": 2},
    "roberta": {"hidden": 128, "heads": 2},
    "xlm-roberta": {"hidden": 64, "heads": 2, "activation": "gelu_new"},
    "electra": {"hidden": 128, "heads": 4, "embedding": 48},
    "bert-odd": {"hidden": 72, "heads": 3, "activation": "relu"},
}


def write_checkpoint(folder, family, hidden, heads, embedding=None, activation="gelu", layers=2, gain=1.5, seed=0):
    """With the default gain, attention is peaked, so that a wrong mask or position shows in the logits."""
    kind, width, wide = family.removesuffix("-odd"), embedding or hidden, 4 * hidden
    distil, roberta = kind == "distilbert", kind.endswith("roberta")
    prefix, random, tensors = "roberta" if roberta else kind, np.random.RandomState(seed), {}

    def draw(name, shape, scale, mean=0.0):
        tensors[name] = (mean + scale * random.standard_normal(shape)).astype(np.float32)

    def dense(name, outputs, inputs, scale=1.0):
        draw(f"{name}.weight", (outputs, inputs), scale / inputs**0.5)
        draw(f"{name}.bias", outputs, 0.1)

    def norm(name, size):
        draw(f"{name}.weight", size, 0.1, 1.0)
        draw(f"{name}.bias", size, 0.1)

    positions, types = 512 + 2 * roberta, 1 if roberta else 2
    tables = {"word": 30522, "position": positions} | ({} if distil else {"token_type": types})
    for table, rows in tables.items():
        draw(f"{prefix}.embeddings.{table}_embeddings.weight", (rows, width), 0.5)
    norm(f"{prefix}.embeddings.LayerNorm", width)
    if width != hidden:
        dense(f"{prefix}.embeddings_project", hidden, width)
    names = (
        "attention.q_lin attention.k_lin attention.v_lin attention.out_lin sa_layer_norm ffn.lin1 ffn.lin2 "
        "output_layer_norm"
        if distil
        else "attention.self.query attention.self.key attention.self.value attention.output.dense "
        "attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm"
    )
    for layer in range(layers):
        stem = f"{prefix}.{'transformer' if distil else 'encoder'}.layer.{layer}"
        q, k, v, out, first_norm, up, down, second_norm = (f"{stem}.{name}" for name in names.split())
        for name, scale in ((q, gain), (k, gain), (v, gain / 1.5), (out, gain / 1.5)):
            dense(name, hidden, hidden, scale)
        dense(up, wide, hidden)
        dense(down, hidden, wide, gain / 1.5)
        norm(first_norm, hidden)
        norm(second_norm, hidden)
    dense("qa_outputs", 2, hidden, 2.0)

    config = {
        "model_type": kind,
        "vocab_size": 30522,
        "max_position_embeddings": positions,
        "pad_token_id": int(roberta),
    }
    if distil:
        config |= {"dim": hidden, "n_heads": heads, "n_layers": layers, "hidden_dim": wide, "activation": activation}
    else:
        config |= {"hidden_size": hidden, "num_attention_heads": heads, "num_hidden_layers": layers}
        config |= {"intermediate_size": wide, "hidden_act": activation, "type_vocab_size": types}
        config |= {"embedding_size": width, "layer_norm_eps": 1e-5}
    folder.mkdir(parents=True, exist_ok=True)
    save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
    (folder / "config.json").write_text(json.dumps(config))
    shutil.copy(VOCAB, folder)
    return folder


def ragged_inputs(lengths, width=None, seed=0):
    """Rows that all differ in content, padded to `width`."""
    random, lengths = np.random.RandomState(seed), np.array(lengths)[:, None]
    columns = np.arange(width or lengths.max())
    mask = (columns < lengths).astype(np.int32)
    ids = random.randint(5, 28000, mask.shape).astype(np.int32)
    return {"input_ids": ids * mask, "segment_ids": (columns >= lengths // 3) * mask, "input_mask": mask}


def relative_error(actual, expected, inputs=None):
    real = ... if inputs is None else inputs["input_mask"] > 0
    actual, expected = np.asarray(actual, np.float64)[real], np.asarray(expected, np.float64)[real]
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)

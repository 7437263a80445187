"""One neutral set of weights for every supported family."""

import hashlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bertqa.arrays import Floats
from bertqa.errors import ModelError


class Dense(NamedTuple):
    weight: Floats  # (outputs, inputs)
    bias: Floats


class Norm(NamedTuple):
    gain: Floats
    shift: Floats


class Layer(NamedTuple):
    qkv: Dense
    attention_out: Dense
    attention_norm: Norm
    up: Dense
    down: Dense
    output_norm: Norm


@dataclass(frozen=True, eq=False)
class Weights:
    words: Floats
    positions: Floats
    segments: Floats  # With a single row, segment ids make no difference.
    embedding_norm: Norm
    projection: Dense | None  # ELECTRA's embeddings can be narrower than its layers.
    layers: list[Layer]
    head: Dense
    heads: int
    epsilon: float
    activation: str  # "gelu", "gelu_tanh" or "relu"

    @property
    def hidden(self) -> int:
        return int(self.head.weight.shape[1])

    @property
    def identity(self) -> str:
        """Tells fine-tuned models apart without reading all of their weights."""
        parts = (*self.head, *self.layers[-1].output_norm)
        return hashlib.sha256(b"".join(part.astype("<f2").tobytes() for part in parts)).hexdigest()[:16]


class _Family(NamedTuple):
    """What a family calls things."""

    layer: str
    parts: tuple[str, ...]  # Query, key, value, then the rest of a Layer in order.
    depth: str
    heads: str
    activation: str


_BERT = _Family(
    "encoder.layer",
    (
        *("attention.self.query", "attention.self.key", "attention.self.value"),
        *("attention.output.dense", "attention.output.LayerNorm"),
        *("intermediate.dense", "output.dense", "output.LayerNorm"),
    ),
    "num_hidden_layers",
    "num_attention_heads",
    "hidden_act",
)
_DISTILBERT = _Family(
    "transformer.layer",
    (
        *("attention.q_lin", "attention.k_lin", "attention.v_lin"),
        *("attention.out_lin", "sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"),
    ),
    "n_layers",
    "n_heads",
    "activation",
)
_FAMILIES = {"bert": _BERT, "distilbert": _DISTILBERT, "roberta": _BERT, "xlm-roberta": _BERT, "electra": _BERT}
_ACTIVATIONS = {"gelu": "gelu", "gelu_python": "gelu", "relu": "relu"} | dict.fromkeys(
    ("gelu_new", "gelu_fast", "gelu_pytorch_tanh"), "gelu_tanh"
)
_WORDS = "embeddings.word_embeddings.weight"


def why_unsupported(config: dict[str, Any]) -> str | None:
    family = _FAMILIES.get(str(config.get("model_type")))
    if family is None:
        return f"its architecture is {config.get('model_type')!r}, not one of {', '.join(_FAMILIES)}"
    if config.get("position_embedding_type", "absolute") != "absolute":
        return f"its position embeddings are {config['position_embedding_type']!r}, not absolute"
    if config.get(family.activation, "gelu") not in _ACTIVATIONS:
        return f"its activation is {config[family.activation]!r}, not GELU or ReLU"
    if config.get("is_decoder") or config.get("pruned_heads"):
        return "it is a decoder, or has pruned heads"
    return None


def first_position(config: dict[str, Any]) -> int:
    # RoBERTa reserves the positions up to its padding id.
    return int(config.get("pad_token_id", 1)) + 1 if config.get("model_type") in ("roberta", "xlm-roberta") else 0


def neutral_weights(config: dict[str, Any], tensors: dict[str, Floats], name: str) -> Weights:
    if "qa_outputs.weight" not in tensors:
        raise ModelError(
            f"{name} has no question-answering head (qa_outputs). "
            "Use a checkpoint that was fine-tuned on SQuAD, such as deepset/roberta-base-squad2."
        )
    family = _FAMILIES[config["model_type"]]
    find = _Finder(tensors, name)
    words = find.tensor(_WORDS, None, None)
    width = words.shape[1]
    head = find.dense("qa_outputs", 2, None)
    hidden, heads, depth = head.weight.shape[1], config.get(family.heads), config.get(family.depth)
    if not (isinstance(heads, int) and isinstance(depth, int) and min(heads, depth) > 0 and hidden % heads == 0):
        raise ModelError(f"{name}: config.json needs {family.depth}, and a {family.heads} that divides {hidden}.")

    def layer(number: int) -> Layer:
        *qkv, out, attention_norm, up, down, output_norm = (f"{family.layer}.{number}.{p}" for p in family.parts)
        fused = Dense(*map(np.concatenate, zip(*(find.dense(part, hidden, hidden) for part in qkv), strict=True)))
        widening = find.dense(up, None, hidden)
        return Layer(
            fused,
            find.dense(out, hidden, hidden),
            find.norm(attention_norm, hidden),
            widening,
            find.dense(down, hidden, len(widening.bias)),
            find.norm(output_norm, hidden),
        )

    return Weights(
        words=words,
        positions=find.tensor("embeddings.position_embeddings.weight", None, width)[first_position(config) :],
        segments=np.zeros((1, width), np.float32)
        if family is _DISTILBERT
        else find.tensor("embeddings.token_type_embeddings.weight", None, width),
        embedding_norm=find.norm("embeddings.LayerNorm", width),
        projection=find.dense("embeddings_project", hidden, width) if width != hidden else None,
        layers=[layer(number) for number in range(depth)],
        head=head,
        heads=heads,
        epsilon=float(config.get("layer_norm_eps", 1e-12)),
        activation=_ACTIVATIONS[config.get(family.activation, "gelu")],
    )


class _Finder:
    """Looks tensors up by name and checks their shapes, where None allows any size."""

    def __init__(self, tensors: dict[str, Floats], name: str) -> None:
        prefix = next((key.removesuffix(_WORDS) for key in tensors if key.endswith(_WORDS)), "")
        self._name = name
        self._tensors = {
            key.removeprefix(prefix).replace(".gamma", ".weight").replace(".beta", ".bias"): tensor
            for key, tensor in tensors.items()
        }

    def tensor(self, key: str, *shape: int | None) -> Floats:
        found = self._tensors.get(key)
        if found is None:
            raise ModelError(f"{self._name} has no float tensor {key}. Its weights do not match its config.json.")
        if found.ndim != len(shape) or any(
            want not in (None, got) for want, got in zip(shape, found.shape, strict=True)
        ):
            raise ModelError(f"{self._name}: {key} has shape {found.shape}, which does not fit its other weights.")
        return found

    def dense(self, key: str, outputs: int | None, inputs: int | None) -> Dense:
        weight = self.tensor(f"{key}.weight", outputs, inputs)
        return Dense(weight, self.tensor(f"{key}.bias", len(weight)))

    def norm(self, key: str, width: int) -> Norm:
        return Norm(self.tensor(f"{key}.weight", width), self.tensor(f"{key}.bias", width))

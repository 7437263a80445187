"""A checkpoint: its tokenizer, and either weights that we can run or an exported ONNX graph."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bertqa import cache
from bertqa.cache import user_path
from bertqa.errors import ModelError, first_line
from bertqa.model import hub
from bertqa.model.tensors import read_tensors, weight_files
from bertqa.model.weights import Weights, first_position, neutral_weights, why_unsupported
from bertqa.text.tokenizer import Tokenizer
from bertqa.text.vocabulary import load_tokenizer


@dataclass(frozen=True, eq=False)
class Checkpoint:
    name: str
    tokenizer: Tokenizer
    network: Weights | Path  # A path is an exported model.onnx.
    files: list[Path]
    max_length: int
    vocabulary_size: int
    segment_types: int

    @cached_property
    def digest(self) -> str:
        """Of everything that the logits depend on."""
        return cache.file_digest(*self.files)

    @property
    def identity(self) -> str:
        return self.network.identity if isinstance(self.network, Weights) else self.digest[:16]


def load_checkpoint(model: str | os.PathLike[str], revision: str | None = None) -> Checkpoint:
    name = os.fspath(model)
    if not isinstance(model, str) or not hub.is_hub_name(name):
        return _from_folder(user_path(name), name)
    # A cached copy is used without asking the network. An unfinished download fails to load, and is resumed.
    patterns = hub.WEIGHT_FILES + hub.TOKENIZER_FILES
    if folder := hub.fetch(name, revision, patterns, cached_only=True):
        try:
            return _from_folder(folder, name)
        except ModelError:
            pass
    folder = hub.fetch(name, revision, patterns, cached_only=False)
    assert folder is not None
    if not weight_files(folder) or why_unsupported(_config(folder, name)):
        hub.fetch(name, revision, hub.EXPORT_FILES, cached_only=False)
    return _from_folder(folder, name)


def load_vocabulary(vocab: str | os.PathLike[str], lowercase: bool) -> Tokenizer:
    """From a vocabulary file, a checkpoint's folder or a hub name."""
    path = user_path(vocab)
    if path.exists() or not isinstance(vocab, str) or path.suffix in (".txt", ".json") or not hub.is_hub_name(vocab):
        return load_tokenizer(path, lowercase)
    folder = hub.fetch(vocab, None, hub.TOKENIZER_FILES, cached_only=True)
    if folder is None or not any(folder.glob("vocab.*")):
        folder = hub.fetch(vocab, None, hub.TOKENIZER_FILES, cached_only=False)
    assert folder is not None
    return load_tokenizer(folder, lowercase)


def _from_folder(folder: Path, name: str) -> Checkpoint:
    if not folder.is_dir():
        raise ModelError(f"There is no folder or engine file {name}. Pass a hub name, a folder or an engine file.")
    export = next((path for path in (folder / "model.onnx", folder / "onnx/model.onnx") if path.is_file()), None)
    config = {} if export and not (folder / "config.json").exists() else _config(folder, name)
    files, unsupported = weight_files(folder), why_unsupported(config)
    if files and not unsupported:
        weights = neutral_weights(config, read_tensors(files), name)
        sizes = len(weights.positions), len(weights.words), len(weights.segments)
        checkpoint = Checkpoint(name, load_tokenizer(folder), weights, [folder / "config.json", *files], *sizes)
    elif export:
        tokenizer = load_tokenizer(folder)
        sizes = (
            config.get("max_position_embeddings", 512) - first_position(config),
            config.get("vocab_size", tokenizer.size),
            max(1, config.get("type_vocab_size", 2)),
        )
        checkpoint = Checkpoint(name, tokenizer, export, sorted(export.parent.glob("model.onnx*")), *sizes)
    elif unsupported:
        raise ModelError(
            f"{name} is not supported: {unsupported}. Export it to ONNX, as model.onnx beside its tokenizer: "
            "optimum-cli export onnx --task question-answering --model NAME FOLDER"
        )
    else:
        raise ModelError(
            f"{name} has no model.safetensors. A pickle such as pytorch_model.bin can run code, so it is not loaded. "
            "Convert it with transformers: AutoModelForQuestionAnswering.from_pretrained(name).save_pretrained(folder)."
        )
    if checkpoint.tokenizer.size > checkpoint.vocabulary_size:
        raise ModelError(
            f"{name}: the tokenizer has {checkpoint.tokenizer.size:,} tokens, but the model has embeddings for only "
            f"{checkpoint.vocabulary_size:,}. Use the tokenizer that it was trained with."
        )
    return checkpoint


def _config(folder: Path, name: str) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / "config.json").read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise ModelError(
            f"{name} is not a checkpoint, because its config.json cannot be read: {first_line(error)}. "
            "Pass a folder written by transformers' save_pretrained."
        ) from error

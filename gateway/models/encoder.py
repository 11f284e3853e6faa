"""Text to vectors with ONNX Runtime. All of it blocks, importing included."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import orjson
from tokenizers import Tokenizer

from gateway.files import exists
from gateway.models.embedder import Vector

# Its official builds report to Microsoft over a connection of their own, which no guard would
# see. Only this variable stops all of that, and only if it is set before the library starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

_MAX_TOKENS = 256
_LOG_ONLY_FATAL = 4


class Encoder:
    def __init__(self, tokenizer: Path, weights: Path, pooling: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._by_first_token = _pools_by_first_token(pooling)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = _LOG_ONLY_FATAL
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._output = self._session.get_outputs()[0].name
        self._vector("A model that is no embedder fails here, before it is kept.")

    def encode(self, texts: Sequence[str]) -> list[Vector]:
        """One by one: no work goes on padding, and a quantised model mixes no texts' scales."""
        return [self._vector(text) for text in texts]

    def _vector(self, text: str) -> Vector:
        encoding = self._tokenizer.encode(text)
        offered = {
            "input_ids": encoding.ids,
            "attention_mask": encoding.attention_mask,
            "token_type_ids": encoding.type_ids,
        }
        given = {name: np.array([offered[name]], np.int64) for name in self._inputs}
        [[tokens]] = self._session.run([self._output], given)
        if tokens.ndim != 2:
            raise ValueError("the model's first output is not a vector for each token")
        pooled = tokens[0] if self._by_first_token else tokens.mean(axis=0)
        vector: Vector = (pooled / (np.linalg.norm(pooled) or 1)).tolist()
        return vector


def _pools_by_first_token(config: Path) -> bool:
    settings = orjson.loads(config.read_bytes()) if exists(config) else {}
    return bool(settings.get("pooling_mode_cls_token")) or settings.get("pooling_mode") == "cls"

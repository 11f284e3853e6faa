"""The adapter for each kind of model provider. Nothing heavy is imported before its first call."""

from importlib.util import find_spec
from pathlib import Path

from gateway.errors import SettingsError
from gateway.models.cohere import Cohere
from gateway.models.onnx import Onnx
from gateway.models.openai import OpenAi
from gateway.models.service import ModelService
from gateway.settings.services import ProviderSettings


def model_service(settings: ProviderSettings, folder: Path) -> ModelService:
    """`folder` is where downloaded models are kept."""
    match settings.kind:
        case "openai":
            return OpenAi(settings)
        case "cohere":
            _require("cohere", modules=["cohere", "httpx"])
            return Cohere(settings)
        case "onnx":
            _require("onnx", modules=["onnxruntime", "tokenizers"])
            return Onnx(settings, folder)
    raise SettingsError(f'kind = "{settings.kind}" has no models; use openai, cohere or onnx')


def _require(extra: str, modules: list[str]) -> None:
    if not all(map(find_spec, modules)):
        raise SettingsError(f'kind = "{extra}" needs an extra: pip install ".[{extra}]"')

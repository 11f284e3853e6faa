import subprocess
import sys

import pytest

from gateway.errors import SettingsError
from gateway.models.kinds import model_service
from gateway.models.service import Ranker, Reranker, Writer
from gateway.settings.services import ProviderSettings


@pytest.mark.parametrize(
    ("kind", "skills", "is_local"),
    [
        ("openai", [Writer, Ranker], False),
        ("cohere", [Writer, Ranker, Reranker], False),
        ("onnx", [Ranker], True),
    ],
)
def test_what_each_kind_can_do(tmp_path, kind, skills, is_local):
    service = model_service(ProviderSettings(kind=kind), tmp_path)
    assert [each for each in (Writer, Ranker, Reranker) if isinstance(service, each)] == skills
    assert service.is_local is is_local


def test_a_search_service_has_no_models(tmp_path):
    with pytest.raises(SettingsError, match='"brave" has no models'):
        model_service(ProviderSettings(kind="brave"), tmp_path)


@pytest.mark.parametrize(
    ("kind", "module"), [("cohere", "cohere"), ("onnx", "onnxruntime"), ("onnx", "tokenizers")]
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, kind, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(SettingsError, match=rf'pip install "\.\[{kind}\]"'):
        model_service(ProviderSettings(kind=kind), tmp_path)


def test_start_up_imports_nothing_heavy():
    script = """
import pathlib, sys
from gateway.models.kinds import ProviderSettings, model_service

for kind in ("openai", "cohere", "onnx"):
    model_service(ProviderSettings(kind=kind), pathlib.Path())
print(*sys.modules)
"""
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"numpy", "cohere", "httpx", "onnxruntime", "tokenizers"}.isdisjoint(imported)

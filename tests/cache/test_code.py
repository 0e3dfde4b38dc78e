import importlib
import sys

from readoutbench.cache.code import code_digest


def test_a_key_follows_imports_and_the_code_that_was_loaded(tmp_path, monkeypatch):
    package = tmp_path / "keyed"
    package.mkdir()
    sources = {"__init__": "", "top": "def f():\n    from keyed import part\n", "part": "A = 1", "other": ""}
    for name, text in sources.items():
        (package / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    first = code_digest("keyed.top")
    (package / "other.py").write_text("B = 2")
    assert code_digest("keyed.top") == first
    (package / "part.py").write_text("A = 22")
    assert code_digest("keyed.top") != first

    importlib.import_module("keyed.part")
    loaded = code_digest("keyed.top")
    (package / "part.py").write_text("A = 333")
    assert code_digest("keyed.top") == loaded
    importlib.reload(sys.modules["keyed.part"])
    assert code_digest("keyed.top") != loaded

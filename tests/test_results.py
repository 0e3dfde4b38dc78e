import json
from pathlib import Path

import pytest

from readoutbench import UserError, load_result

FIXTURE = Path(__file__).parent / "fixtures" / "result-format-1.json"


def test_format_1_opens_whole():
    assert load_result(FIXTURE).model_dump(mode="json") == json.loads(FIXTURE.read_text())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: json.dumps(json.loads(text) | {"format": 2}), "upgrade readoutbench"),
        (lambda text: text[:-40], "cannot be read"),
        (lambda text: text.replace('"decision"', '"other"'), "lack the columns decision"),
        (lambda text: "[]", "no format version"),
    ],
)
def test_newer_and_damaged_files_are_refused_by_name(tmp_path, change, message):
    (tmp_path / "r.json").write_text(change(FIXTURE.read_text()))
    with pytest.raises(UserError, match=rf"r\.json.*{message}"):
        load_result(tmp_path / "r.json")

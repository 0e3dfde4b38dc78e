import json
import os
import subprocess
import sys
from pathlib import Path

SCRIPT = """
import sys, readoutbench_cli.main
words = "run --rep pixels --task contact --size tiny --readout linear --json".split()
readoutbench_cli.main.main(words, standalone_mode=False)
print([m.__file__ for name, m in sys.modules.items() if name.startswith("readoutbench")], file=sys.stderr)
"""


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    root = Path(__file__).parents[1]
    install = [
        "install",
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        "installed",
        str(root),
    ]
    subprocess.run([sys.executable, "-m", "pip", *install], cwd=tmp_path, check=True, capture_output=True)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "installed")}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)[0]["rep"] == "pixels" and list(tmp_path.glob("results/*.html"))
    loaded = done.stderr.splitlines()[-1]
    assert str(tmp_path / "installed") in loaded and str(root) not in loaded

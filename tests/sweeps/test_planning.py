from pathlib import Path

import pytest

from readoutbench.errors import UserError
from readoutbench.settings import Settings
from readoutbench.sweeps import Job, plan

BOARD = """
seed = [0, 1]
task = "contact"
readout = ["search", "linear"]

[[jobs]]
rep = ["pixels", "resnet50"]
pca = [true, false]

[[jobs]]
rep = "resnet50"
task = "sameness"
data = ["polycubes", "ganis-kievit"]
seed = "5"
layer = ["layer3", "layer4"]
untrained = true
model-seed = 0
criterion = 1
rep_option = { size = 64, crop = true }
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lab").mkdir()

    def save(text, encoding="utf-8"):
        Path("lab/sweep.toml").write_bytes(text.encode(encoding))
        return "lab/sweep.toml"

    return save


def test_arguments_give_every_combination_once():
    jobs = plan(rep=["a", "b", "a"], task="t", seed=range(2), readout="linear", layer=["x", "y"], size="tiny")
    assert jobs == [
        Job(rep, "t", ("linear",), Settings(seed=seed, layer=("x", "y"), size="tiny"))
        for rep in "ab"
        for seed in (0, 1)
    ]
    assert str(jobs[1]) == "a on t (size=tiny, layer=x,y, seed=1)"


@pytest.mark.parametrize("saved", [BOARD, "\ufeff" + BOARD.replace("\n", "\r\n")])
def test_groups_share_the_defaults(write, saved):
    both = ("search", "linear")
    control = {"seed": 5, "layer": ("layer3", "layer4"), "untrained": True, "model_seed": 0, "criterion": 1}
    control["rep_option"] = {"size": "64", "crop": "true"}
    assert plan(write(saved)) == [
        Job(rep, "contact", both, Settings(pca=pca, seed=seed))
        for rep in ("pixels", "resnet50")
        for pca in (True, False)
        for seed in (0, 1)
    ] + [
        Job("resnet50", "sameness", both, Settings(data=d, **control)) for d in ("polycubes", "ganis-kievit")
    ]


def test_arguments_replace_the_files_values_unless_they_are_defaults(write):
    jobs = plan(write(BOARD), seed=[0], size="tiny", pca=True, untrained=False, data=None, rep_option={})
    assert len(jobs) == 6 and {(job.settings.seed, job.settings.size) for job in jobs} == {(0, "tiny")}
    assert sum(job.settings.untrained for job in jobs) == sum(not job.settings.pca for job in jobs) == 2


def test_paths_are_relative_to_the_file_and_names_stay_names(write):
    for name in ("lab/videos", "lab/simulated", "lab/pixels", "lab/model.pt"):
        Path(name).mkdir()
    file = write("""
        rep = ["pixels", "model.py:build", "features.h5", "hf:org/name", "hf:./local"]
        task = "contact"
        data = ["videos", "simulated"]
        weights = ["model.pt", "org/name"]
        humans = "people.csv"
    """)
    jobs = plan(file)
    local = f"hf:{Path.cwd()}/lab/local"
    assert {job.rep for job in jobs} == {
        "pixels",
        "lab/model.py:build",
        "lab/features.h5",
        "hf:org/name",
        local,
    }
    assert {job.settings.data for job in jobs} == {"lab/videos", "simulated"}
    assert {job.settings.weights for job in jobs} == {"lab/model.pt", "org/name"}
    assert {job.settings.humans for job in jobs} == {"lab/people.csv"}
    assert {job.settings.humans for job in plan(file, humans="mine.csv")} == {"mine.csv"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[[jobs]]\n[[jobs]]\nseeds = [1]", "group 2: Unknown key 'seeds'. Did you mean 'seed'"),
        ("[[job]]", "Did you mean 'jobs'"),
        ("[jobs]", "double brackets"),
        ("seed = 1.5", "seed cannot be 1.5"),
        ("seed = true", "seed cannot be True"),
        ('pca = "maybe"', "pca cannot be 'maybe'"),
        ('data = ""', "data is empty"),
        ("seed = []", "seed is empty"),
        ('size = "tinny"', "Did you mean 'tiny'"),
        ("model_seed = 1\nmodel-seed = 2", "set twice"),
        ("size = tiny", "not valid TOML.*line 3"),
        (f"seed = {list(range(200))}\nmodel_seed = {list(range(200))}", "more than 20,000 jobs"),
        ("#" * 2**20, "larger than 1 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes_are_named(write, text, words):
    with pytest.raises(UserError, match=f"sweep.toml.*{words}"):
        plan(write(f'rep = "pixels"\ntask = "contact"\n{text}'))


def test_what_is_missing_is_named(write):
    for arguments, words in [
        ({"task": "contact"}, "give --rep"),
        ({"file": write('rep = "pixels"')}, "set task"),
        ({"file": "absent.toml"}, "absent.toml cannot be read"),
        ({"rep": "a", "task": "b", "sise": "tiny"}, "Did you mean 'size'"),
    ]:
        with pytest.raises(UserError, match=words):
            plan(**arguments)
    with pytest.raises(UserError, match="save it as UTF-8"):
        plan(write(BOARD, "utf-16"))


def test_letter_case_counts_only_in_names(tmp_path):
    path = tmp_path / "sweep.toml"
    path.write_text('Task = "contact"\n[[Jobs]]\nREP = "hf:Owner/Model"\nsize = "TINY"\nreadout = "Linear"\n')
    assert plan(path) == [Job("hf:Owner/Model", "contact", ("linear",), Settings(size="tiny"))]

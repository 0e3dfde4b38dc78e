"""Scripted participants in one Chromium. Their answers are made up, and stay in these tests."""

import shutil
import subprocess
import threading
from functools import partial
from http.server import ThreadingHTTPServer
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver.common.by import By
from sklearn.metrics import cohen_kappa_score

import readoutbench
from readoutbench import Settings, UserError, experiment
from readoutbench.evaluation.answers import find_answers
from readoutbench.experiment import jspsych, write_experiment
from readoutbench.files.stimuli import stimulus_code
from readoutbench.registry import find_task
from tests.benchmarks.sameness.pictures import write_lab
from tests.discs import ask, write_discs
from tests.experiment.host import EXPERIMENT, DataPipe, Handler
from tests.experiment.person import Person, table_of
from tests.sliding import Slide, sliding

WORDS = {True: "yes", False: "no"}
# Their openings have 16 frames, as the clips of `close-calls` do.
CLIPS = sliding(12, 4, 2, n_frames=46)
QUICK = {"fixation_ms": 1, "settle_ms": 1}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    npm = shutil.which("npm")
    if not npm:
        pytest.skip("npm is not on PATH")
    folder = tmp_path_factory.mktemp("npm")
    quiet = ["--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts"]
    subprocess.run([npm, "install", "--prefix", folder, *quiet, *jspsych.PACKAGES], check=True)
    return folder


@pytest.fixture
def host(tmp_path, installed, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.modules = installed / "node_modules"
        server.datapipe = DataPipe()
        server.posts = []
        server.faults = {}
        monkeypatch.setattr(jspsych, "CDN", f"{server.url}/cdn")
        monkeypatch.setattr(experiment, "DATAPIPE", f"{server.url}/api")
        monkeypatch.setattr(experiment, "TIMES", experiment.TIMES | QUICK)
        monkeypatch.setattr(experiment, "PRACTICE_TRIALS", 2)
        monkeypatch.setattr(experiment, "FEWEST_CHECKS", 1)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def person(browser, host, tmp_path):
    person = Person(browser, tmp_path / "answers")
    yield person
    browser.get("about:blank")  # a clip would otherwise go on playing through later tests
    forget(person, host)


def forget(person, host):
    """As if on another computer."""
    person.devtools("Storage.clearDataForOrigin", origin=host.url, storageTypes="local_storage")


@pytest.fixture
def discs(tmp_path):
    return write_discs(tmp_path / "discs", 15).set_index("file", drop=False)


@pytest.fixture
def study(tmp_path, host, discs):
    """Writes an experiment on a few pictures, and gives its address."""

    def write(label="is_left", **keywords):
        folder = ask(tmp_path / "discs", discs, label)
        usual = {"question": "What do you see?", "datapipe": EXPERIMENT, "stimuli": 3}
        write_experiment("question", tmp_path / "study", data=folder, **usual | keywords)
        return f"{host.url}/study/index.html"

    return write


def sent(host):
    return [table_of(text) for text in host.datapipe.files.values()]


def judged(table):
    return table[table["phase"] == "test"]


def scored(tmp_path, host, task="question", **keywords):
    """The result of pixels against the files that DataPipe has."""
    folder = tmp_path / "sent"
    folder.mkdir()
    for name, text in host.datapipe.files.items():
        (folder / name).write_bytes(text.encode())
    keywords.setdefault("data", tmp_path / "discs")
    [result] = readoutbench.run("pixels", task, "linear", None, humans=folder, **keywords)
    return result


def humans_of(result, column="human"):
    return dict(zip(result.items["id"], result.items[column], strict=True))


def test_people_watch_videos_and_their_files_give_kappa(tmp_path, host, person):
    dataset = sliding(12, 4, 8, n_frames=46)
    write_experiment("contact", tmp_path / "study", answers=2, datapipe=EXPERIMENT, data=dataset)
    truth = dataset.table.set_index("id")["label"]
    said = {"p0001": truth, "p0002": truth ^ truth.index.isin(["0000", "0016", "0019"])}
    for name, link in pd.read_csv(tmp_path / "study/links.csv")[["participant", "link"]].to_numpy():
        seen = person.takes_part(f"{host.url}/study/{link}", said[name].map(WORDS))
        assert [trial["width"] for trial in seen["trials"]] == [32] * 10
        assert name != "p0001" or seen["feedback"] == ["Correct"] * 2
        assert "have been sent" in person.text
        assert person.download() == list(host.datapipe.files.values())[-1]

    result = scored(tmp_path, host, "contact", data=dataset)
    test = dataset.table.set_index("id").loc[result.items["id"]].assign(**said)
    assert result.items["human"] == list((test["p0001"] * 1 + test["p0002"]) / 2)
    between = [cohen_kappa_score(part["p0001"], part["p0002"]) for _, part in test.groupby("scenario")]
    assert result.ceilings["kappa"].value == pytest.approx(sum(between) / 2)
    assert result.metrics["kappa"].value is not None


def test_people_judge_pairs_without_a_server_and_their_files_give_times(tmp_path, host, installed, person):
    pairs = write_lab(tmp_path / "lab").drop_duplicates("right").query("object < 'o3' and angle > 0")
    pairs[["left", "right", "angle", "same", "object"]].to_csv(tmp_path / "lab/pairs.csv")
    page = write_experiment("sameness", tmp_path / "study", jspsych=installed, data=tmp_path / "lab")
    pairs.index = pairs["left"] + " | " + pairs["right"]
    delays = (60 + pairs["angle"] // 3).to_dict()
    for name in ("ann", "bo", "idle"):
        address = f"{page.as_uri()}?participant={name}"
        seen = person.takes_part(address, pairs["same"].map(WORDS), delays=delays, attentive=name != "idle")
        assert [trial["width"] for trial in seen["trials"]] == [96] * 18
        assert "have not been sent" in person.text and person.is_warned_on_leaving
        person.download()
        assert not person.is_warned_on_leaving
    assert not host.posts and "http" not in page.read_text()

    options = {"wild": "keep", "inattentive": "drop"}
    keywords = {"data": tmp_path / "lab", "humans": tmp_path / "answers", "humans_option": options}
    [result] = readoutbench.run("pixels", "sameness", "linear", None, size="tiny", **keywords)
    rows = pd.concat(map(pd.read_csv, (tmp_path / "answers").iterdir())).query("participant != 'idle'")
    times = rows.groupby("stimulus")["rt_ms"].mean()
    for name, time in humans_of(result).items():
        assert delays[name] - 2 <= time == pytest.approx(times[stimulus_code(name)])
    assert result.metrics["rt_r"].value is not None and result.ceilings["rt_r"].value is not None
    assert any("from 2 of 3 people" in note and "attention checks" in note for note in result.notes)


def test_choices_reach_the_result_whatever_the_options_are_called(tmp_path, host, person, study, discs):
    discs["name"] = discs["colour"].map({"red": "=red", "green": "1-2", "blue": "<b>blü"})
    address = study("name", stimuli=None)
    person.takes_part(f"{address}?participant=a", discs["name"])
    person.takes_part(f"{address}?participant=b", dict.fromkeys(discs["file"], "=red"))
    assert set(judged(sent(host)[0])["response"]) == {"'=red", "'1-2", "<b>blü"}
    expected = discs["colour"].map({"red": 1.0, "green": 0.5, "blue": 0.5})
    assert humans_of(scored(tmp_path, host)) == expected.to_dict()


def test_ratings_reach_the_result(tmp_path, host, person, study, discs):
    address = study("radius", stimuli=None, scale=(2, 9), ends=("tiny", "huge"))
    ratings = discs["radius"].round().astype(int)
    person.takes_part(f"{address}?participant=a", ratings.astype(str), stop_at=1)
    assert person.text.split()[-10:] == [*"23456789", "tiny", "huge"]
    person.goes_on(ratings.astype(str))
    person.takes_part(f"{address}?participant=b", (ratings + 1).astype(str))
    assert humans_of(scored(tmp_path, host)) == (ratings + 0.5).to_dict()


def test_datapipe_takes_the_file_only_because_it_has_a_trial_type(host, person, study):
    person.takes_part(study())
    [table] = sent(host)
    assert set(table["trial_type"]) == {"stimulus-response", "text-response"}
    without = table.drop(columns="trial_type").to_csv(index=False)
    _, reply = host.datapipe.reply("data", {"experimentID": EXPERIMENT, "filename": "a.csv", "data": without})
    assert reply["error"] == "INVALID_DATA"


def test_a_list_is_drawn_once_and_only_after_consent(host, person, study):
    address = study(stimuli=4, trials=2)
    person.browser.get(f"{address}?participant=a")
    person.click("I do not agree")
    person.sees("Nothing was saved")
    assert not host.posts and person.evaluate("localStorage.length") == 0

    person.takes_part(f"{address}?participant=a", stop_at=2)
    person.takes_part(f"{address}?participant=a")
    person.takes_part(f"{address}?participant=b")
    person.takes_part(f"{address}?participant=c&list=2")
    assert host.posts.count("/api/condition/") == 2
    host.datapipe.assigns_conditions = False
    person.takes_part(f"{address}?participant=d")
    firsts = pd.concat(table.head(1) for table in sent(host))
    assert list(firsts["list"][:3]) == ["1", "2", "2"]
    assert list(firsts["list_from"]) == ["datapipe", "datapipe", "link", "chance"]


def test_after_a_reload_a_person_carries_on_with_the_same_keys_and_order(host, person, study):
    address = study("colour", stimuli=6) + "?participant=a"
    trials = person.takes_part(address, stop_at=3)["trials"]
    assert person.is_warned_on_leaving
    for stop_at in (2, 2, None):
        person.browser.refresh()
        person.sees("Welcome back")
        trials += person.goes_on(stop_at=stop_at)["trials"]
    [table] = sent(host)
    assert list(judged(table)["stimulus"]) == [trial["code"] for trial in trials]
    assert list(judged(table)["trial"]) == list("123456") and judged(table)["stimulus"].is_unique
    assert all(trial["layout"] == trials[0]["layout"] for trial in trials)
    assert table["session"].nunique() == table["started"].nunique() == 1

    person.browser.refresh()
    person.sees("have been sent")
    assert host.posts == ["/api/data/"] and not person.is_warned_on_leaving


def test_a_new_tab_carries_on_and_the_old_one_stops(person, study):
    address = study(datapipe=None) + "?participant=a"
    person.takes_part(address, stop_at=2)
    first_tab = person.browser.current_window_handle
    person.browser.switch_to.new_window("tab")
    assert len(person.takes_part(address)["trials"]) == 2
    person.browser.close()
    person.browser.switch_to.window(first_tab)
    person.sees("another tab")
    person.press("f", "KeyF")
    person.browser.refresh()
    person.sees("have not been sent")
    assert list(judged(table_of(person.download()))["trial"]) == list("123")


def test_a_link_without_a_name_asks_who_is_there(host, person, study):
    address = study() + "?PROLIFIC_PID={{%PROLIFIC_PID%}}"
    person.takes_part(address, stop_at=2)
    person.browser.refresh()
    person.click("Yes, carry on")
    assert len(person.goes_on()["trials"]) == 2
    person.browser.refresh()
    person.click("No, I am new")
    assert len(person.goes_on()["trials"]) == 3
    both = pd.concat(sent(host))
    assert both["participant"].nunique() == 2 and set(both["PROLIFIC_PID"]) == {""}


def test_someone_from_prolific_has_three_ids_in_the_file_and_a_way_back(host, person, study):
    back = f"{host.url}/submissions/complete?cc=C1A2B3&from=study"
    ids = {"participant": "p0001", "PROLIFIC_PID": "a5f0", "STUDY_ID": "b6e1", "SESSION_ID": "c7d2"}
    person.takes_part(f"{study(completion_url=back)}?{urlencode(ids)}")
    [table] = sent(host)
    assert table[list(ids)].drop_duplicates().to_dict("records") == [ids]
    person.browser.find_element(By.LINK_TEXT, "Complete the study").click()
    person.sees("Submitted")
    assert person.browser.current_url == back


def test_the_first_attempt_counts_and_names_that_differ_stay_apart(tmp_path, host, person, study, discs):
    address = study(stimuli=4)
    for name, answer in [("1-12", "yes"), ("11-2", "no"), ("Zoë", "yes"), ("Zoé", "yes"), ("1-12", "no")]:
        forget(person, host)
        link = f"{address}?{urlencode({'participant': name})}"
        person.takes_part(link, dict.fromkeys(discs["file"], answer))
    assert [table["participant"][0] for table in sent(host)] == ["'1-12", "'11-2", "Zoë", "Zoé", "'1-12"]
    # The second attempt's file comes first by name.
    files = host.datapipe.files
    files["0.csv"] = files.pop(list(files)[-1])
    shares = pd.Series(humans_of(scored(tmp_path, host)), dtype=float).dropna()
    assert list(shares) == [0.75] * 4


@pytest.mark.parametrize(("width", "height"), [(360, 640), (640, 320)])
def test_a_phone_can_do_it_all_by_touch(host, person, study, request, width, height):
    request.addfinalizer(partial(person.devtools, "Emulation.clearDeviceMetricsOverride"))
    request.addfinalizer(partial(person.devtools, "Emulation.setTouchEmulationEnabled", enabled=False))
    size = {"width": width, "height": height, "deviceScaleFactor": 1}
    person.devtools("Emulation.setDeviceMetricsOverride", mobile=True, **size)
    person.devtools("Emulation.setTouchEmulationEnabled", enabled=True)
    person.browser.get(study("radius", stimuli=1))
    for label in ("I agree", "Go on"):
        person.browser.execute_script("arguments[0].scrollIntoView()", person.button(label))
        person.tap(label)
    person.tap("7")
    person.sees("you are reading")
    person.tap(person.browser.find_element(By.TAG_NAME, "b").text)
    person.sees("have been sent")
    [table] = sent(host)
    assert table[["response", "attention_passed"]].to_numpy().tolist() == [["7", ""], ["", "true"]]
    assert set(table["key"]) == {"button"}


def test_a_key_that_is_pressed_twice_or_held_gives_one_answer(host, person, study, monkeypatch):
    monkeypatch.setattr(experiment, "FEWEST_CHECKS", 3)
    person.takes_part(study(), presses_twice=True)
    [table] = sent(host)
    assert list(table["phase"]) == ["test", "check"] * 3
    assert list(table["attention_passed"]) == ["", "true"] * 3


def test_keys_work_on_a_cyrillic_keyboard(host, person, study):
    cyrillic = {"F": "\u0430", "J": "\u043e", "Q": "й", "P": "з", "Z": "я", "M": "ь"}
    person.takes_part(study(stimuli=1), stop_at=1)
    letter = person.button("no").text[-1]
    person.press(cyrillic[letter], f"Key{letter}")
    person.button("Q")
    wanted = person.browser.find_element(By.TAG_NAME, "b").text
    person.press(cyrillic[wanted], f"Key{wanted}")
    person.sees("have been sent")
    [table] = sent(host)
    assert table[["response", "attention_passed"]].to_numpy().tolist() == [["no", ""], ["", "true"]]


def write_clips(tmp_path, host):
    write_experiment("contact-prediction", tmp_path / "study", data=CLIPS)
    return f"{host.url}/study/index.html?participant=a"


@pytest.mark.parametrize("fault", [503, "silence"])
def test_a_clip_that_does_not_come_gets_a_message_and_another_try(tmp_path, host, person, fault):
    if fault == "silence":
        experiment.TIMES["patience_ms"] = 500
    person.browser.get(write_clips(tmp_path, host))
    host.faults[".mp4"] = fault
    person.goes_on()
    assert "did not load" in person.text and ".mp4" in person.text
    host.faults.clear()
    person.evaluate("design.patience_ms = 60000")  # a busy machine must not fail this try too
    person.click("Try again")
    person.sees("Instructions")


def test_a_clip_that_does_not_play_leaves_the_answers_so_far(tmp_path, host, person):
    address = write_clips(tmp_path, host)
    clip = tmp_path / "study/stimuli" / f"{stimulus_code('0017')}.mp4"
    content = clip.read_bytes()
    clip.write_bytes(b"<html>Sign in to use this network.</html>")
    before = person.takes_part(address)["trials"]
    assert clip.name in person.text
    so_far = table_of(person.download())
    assert [code for code in so_far["stimulus"] if code] == [trial["code"] for trial in before]
    assert len(before) >= 2

    clip.write_bytes(content)
    person.click("Try again")
    person.goes_on()
    whole = table_of(person.download())
    assert len(judged(whole)) == 2 and whole.head(len(so_far)).equals(so_far)

    settings = Settings(humans=tmp_path / "answers")
    answers = find_answers(find_task("contact-prediction"), CLIPS, settings)
    assert answers.each.notna().to_numpy().tolist() == [[True], [True]]


def test_a_failed_upload_gets_a_message_the_answers_and_another_try(host, person, study):
    host.datapipe.active = False
    person.takes_part(study() + "?participant=a")
    assert "have not been sent" in person.text and "DATA_COLLECTION_NOT_ACTIVE" in person.text
    person.browser.refresh()
    person.sees("DATA_COLLECTION_NOT_ACTIVE")
    answers = person.download()

    # This time it arrives, but the reply is lost.
    host.datapipe.active = True
    host.faults["/api/data/"] = 504
    person.click("Try again")
    person.sees("504")
    host.faults.clear()
    person.click("Try again")
    person.sees("have been sent")
    assert list(host.datapipe.files.values()) == [answers]


# Notes what a clip does and when, up to its second ending, and the picture that it held after its first.
WATCH = """
const [done] = arguments;
const log = [];
const held = new OffscreenCanvas(32, 32).getContext("2d");
const note = (what) => log.push({ what, time: performance.now() });
new MutationObserver(([{ target }]) => note(target.hidden ? "blank" : "shown"))
  .observe(document.body, { subtree: true, attributeFilter: ["hidden"] });
document.addEventListener("ended", ({ target }) => {
  note(document.querySelector("button:enabled") ? "ended, and open" : "ended");
  if (log.length === 1) setTimeout(() => held.drawImage(target, 0, 0), design.hold_ms - 50);
  else done([log, [...held.getImageData(0, 0, 32, 32).data], jsPsych.getCurrentTrial().file]);
}, true);
document.querySelector("button:enabled").click();
"""


def test_a_short_clip_holds_its_last_frame_and_overlap_is_explained(tmp_path, host, person):
    experiment.TIMES.update(hold_ms=400, blank_ms=50)
    person.browser.get(write_clips(tmp_path, host))
    person.click("I agree")
    person.button("Go on")
    assert "overlap in the picture without touching" in person.text
    log, pixels, file = person.browser.execute_async_script(WATCH)
    assert [event["what"] for event in log] == ["ended", "blank", "shown", "ended, and open"]
    assert log[1]["time"] - log[0]["time"] >= 390

    [number] = [n for n in range(16) if stimulus_code(f"{n:04}") in file]
    frames = Slide(number).frames(range(16)).astype(int)
    errors = abs(frames - np.reshape(pixels, (32, 32, 4))[..., :3]).mean((1, 2, 3))
    # In some clips the last few frames differ by less than compression does.
    assert errors[15] < errors.min() + 0.1 < errors[4]


def test_a_changed_jspsych_is_refused_by_the_browser_and_by_the_copy(tmp_path, host, person, study):
    host.modules = shutil.copytree(host.modules / "jspsych", tmp_path / "changed/node_modules/jspsych").parent
    with (host.modules / "jspsych/dist/index.browser.js").open("a") as stream:
        stream.write("// changed")
    with pytest.raises(UserError, match="npm install jspsych@"):
        study(jspsych=tmp_path / "changed")
    assert not (tmp_path / "study").exists()
    person.browser.get(study())
    assert person.evaluate("typeof initJsPsych") == "undefined"
    assert "reload the page" in person.text

"""Scripted participants in Chromium. Their answers are made up, and stay in these tests."""

import json
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait
from sklearn.metrics import cohen_kappa_score

import readoutbench
from readoutbench import UserError, experiment
from readoutbench.experiment import jspsych, write_experiment
from readoutbench.files.stimuli import stimulus_code
from tests.benchmarks.sameness.pictures import write_lab
from tests.sliding import sliding

# `plan` gives each stimulus's answer, and the milliseconds to wait. Resolves to what was seen.
PARTICIPANT = """
const [plan, attentive, done] = arguments, seen = [];
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
const find = (selector) => document.querySelector(selector);
const press = (key) => ["keydown", "keyup"].forEach((type) =>
  document.body.dispatchEvent(new KeyboardEvent(type, {key})));
const keyFor = (word) => find("#keys").textContent.match(new RegExp(`(\\\\w) ${word}`))[1].toLowerCase();
(async () => {
  find("button").click();
  while (!find("#download")) {
    const shown = find("video, img");
    if (shown) {
      const file = [jsPsych.getCurrentTrial().stimulus].flat()[0];
      const [word, wait] = plan[file.match(/stimuli.(\\w+)/)[1]];
      if (shown.play && !shown.loop) {
        press(keyFor(word === "Yes" ? "No" : "Yes"));  // too early, so it must not count
        shown.playbackRate = 8;
        await new Promise((wake) => shown.addEventListener("ended", wake));
      }
      while (shown.play && !shown.played.length) await sleep(10);
      await sleep(wait);
      seen.push({ width: shown.videoWidth ?? shown.naturalWidth, loop: shown.loop ?? null });
      press(keyFor(word));
    } else if (find("#check")) press(attentive ? find("#check kbd").textContent.toLowerCase() : "f");
    else if (find(".text")) { seen.push(find(".text h2")?.textContent ?? ""); press(" "); }
    await sleep(10);
  }
  done(seen);
})().catch((error) => done(String(error)));
"""


class Host(SimpleHTTPRequestHandler):
    """Serves the experiment, and stands in for the CDN and for DataPipe."""

    def translate_path(self, path):
        if path.startswith("/cdn/"):
            return str(self.server.modules / re.sub(r"@[\d.]+/", "/", path.removeprefix("/cdn/")))
        return super().translate_path(path)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append((self.path, body))
        refused = body["experimentID"] != "abc123"
        self.send_response(400 if refused else 201)
        self.end_headers()
        reply = {"error": "EXPERIMENT_NOT_FOUND"} if refused else {"message": "Success", "condition": 1}
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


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
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Host, directory=tmp_path)) as server:
        vars(server).update(
            modules=installed / "node_modules", posts=[], url=f"http://127.0.0.1:{server.server_port}"
        )
        monkeypatch.setattr(jspsych, "CDN", f"{server.url}/cdn")
        monkeypatch.setattr(experiment, "DATAPIPE", f"{server.url}/api")
        monkeypatch.setattr(experiment, "FIXATION_MS", 10)
        monkeypatch.setattr(experiment, "PRACTICE_TRIALS", 2)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def take_part(browser, tmp_path):
    """Runs a participant, who downloads their file into `answers`. Gives what they saw, and the end."""
    answers = tmp_path / "answers"
    answers.mkdir()
    browser.execute_cdp_cmd(
        "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(answers)}
    )
    browser.set_script_timeout(60)

    def run(address, plan, attentive=True):
        browser.get(address)
        wait = WebDriverWait(browser, 30, 0.05)
        wait.until(lambda page: page.find_elements(By.TAG_NAME, "button"))
        coded = {stimulus_code(name): ("Yes" if yes else "No", ms) for name, (yes, ms) in plan.items()}
        seen = browser.execute_async_script(PARTICIPANT, coded, attentive)
        link = browser.find_element(By.ID, "download")
        link.click()
        wait.until(lambda _: (answers / link.get_attribute("download")).exists())
        return seen, browser.find_element(By.TAG_NAME, "body").text

    return run


def test_people_watch_videos_and_their_files_give_kappa(tmp_path, host, take_part):
    dataset = sliding(12, 4, 8, n_frames=46)
    write_experiment("contact", tmp_path / "study", answers=2, datapipe="abc123", data=dataset)
    truth = dataset.table.set_index("id")["label"]
    said = {"p0001": truth, "p0002": truth ^ truth.index.isin(["0000", "0016", "0019"])}
    for person, link in pd.read_csv(tmp_path / "study/links.csv")[["participant", "link"]].to_numpy():
        seen, last = take_part(f"{host.url}/study/{link}", {n: (yes, 0) for n, yes in said[person].items()})
        assert seen.count({"width": 32, "loop": False}) == 10 and "have been sent" in last
        assert person != "p0001" or seen.count("Correct") == 2
    sent = {body["filename"]: body["data"].encode() for path, body in host.posts if path == "/api/data/"}
    assert sent == {file.name: file.read_bytes() for file in (tmp_path / "answers").iterdir()}

    [result] = readoutbench.run(
        "pixels", "contact", "linear", None, data=dataset, humans=tmp_path / "answers"
    )
    test = dataset.table.set_index("id").loc[result.items["id"]].assign(**said)
    assert result.items["human"] == list((test["p0001"] * 1 + test["p0002"]) / 2)
    between = [cohen_kappa_score(part["p0001"], part["p0002"]) for _, part in test.groupby("scenario")]
    assert result.ceilings["kappa"].value == pytest.approx(sum(between) / 2)
    assert result.metrics["kappa"].value is not None


def test_short_clips_loop_and_datapipe_hands_out_lists_or_fails_in_the_open(tmp_path, host, take_part):
    dataset = sliding(12, 4, 4)
    plan = dict.fromkeys(dataset.table["id"], (True, 200))
    for name, ending in {"abc123": "have been sent", "wrong": "not saved yet"}.items():
        write_experiment("contact-prediction", tmp_path / name, trials=2, datapipe=name, data=dataset)
        seen, last = take_part(f"{host.url}/{name}/index.html?PROLIFIC_PID==<i>{name}", plan)
        assert [one["loop"] for one in seen if isinstance(one, dict)] == [True] * 4 and ending in last
    [file] = (tmp_path / "answers").glob("iabc123-*.csv")
    assert set(pd.read_csv(file)["list"]) == {2}


def test_people_judge_pairs_without_a_server_and_their_files_give_times(tmp_path, host, installed, take_part):
    pairs = write_lab(tmp_path / "lab").drop_duplicates("right").query("object < 'o3' and angle > 0")
    pairs[["left", "right", "angle", "same", "object"]].to_csv(tmp_path / "lab/pairs.csv")
    page = write_experiment("sameness", tmp_path / "study", jspsych=installed, data=tmp_path / "lab")
    plan = {f"{one.left} | {one.right}": (one.same, 60 + one.angle) for one in pairs.itertuples()}
    for person in ("ann", "bo", "idle"):
        seen, last = take_part(f"{page.as_uri()}?participant={person}", plan, attentive=person != "idle")
        assert seen.count({"width": 96, "loop": None}) == 18 and "not saved yet" in last
    assert not host.posts and "http" not in page.read_text()

    keywords = {"data": tmp_path / "lab", "humans": tmp_path / "answers", "humans_option": {"wild": "keep"}}
    [result] = readoutbench.run("pixels", "sameness", "linear", None, size="tiny", **keywords)
    rows = pd.concat(map(pd.read_csv, (tmp_path / "answers").iterdir())).query("participant != 'idle'")
    times = rows.groupby("stimulus")["rt_ms"].mean()
    for name, time in zip(result.items["id"], result.items["human"], strict=True):
        assert plan[name][1] - 2 <= time == pytest.approx(times[stimulus_code(name)])
    assert result.metrics["rt_r"].value is not None and result.ceilings["rt_r"].value is not None
    assert any("from 2 of 3 people" in note and "attention checks (idle)" in note for note in result.notes)


def test_a_changed_jspsych_is_refused_by_the_browser_and_by_the_copy(tmp_path, host, browser):
    host.modules = shutil.copytree(host.modules, tmp_path / "changed/node_modules")
    with (host.modules / "jspsych/dist/index.browser.js").open("a") as stream:
        stream.write("// changed")
    write_experiment("contact", tmp_path / "study", data=sliding(12, 4, 2))
    browser.get(f"{host.url}/study/index.html")
    assert browser.execute_script("return typeof initJsPsych") == "undefined"
    with pytest.raises(UserError, match="npm install jspsych@"):
        write_experiment("contact", tmp_path / "other", jspsych=tmp_path / "changed", data=sliding(12, 4, 2))
    assert not (tmp_path / "other").exists()

"""Made-up trials, saved as each experiment program saves them.

Each writer takes one person's rows: the conditions, with `participant`, `rt_ms`, `correct` and `yes`, the
answer. It adds what the program adds: instructions, practice (with wrong times), and a trial that timed out.
"""

import csv

OWN = ["participant", "rt_ms", "correct", "yes"]


def _trials(rows):
    """(practice, conditions, key, correct, milliseconds), with no key where time ran out."""
    conditions = rows.drop(columns=OWN).to_dict("records")
    yield from ((True, one, "f", 1, 1234) for one in conditions[:3])
    for one, row in zip(conditions, rows.itertuples(), strict=True):
        # The keys change sides from one person to the next.
        yield False, one, "fj"[(row.yes + ord(row.participant[-1])) % 2], int(row.correct), row.rt_ms
    yield False, conditions[0], None, 0, None


def _right_key(key, correct):
    return key if correct else {"f": "j", "j": "f", None: "f"}[key]


def _save(path, records, encoding="utf-8", before="", missing="", **dialect):
    with path.open("w", encoding=encoding, newline="") as stream:
        stream.write(before)
        table = csv.DictWriter(stream, list({name: 0 for one in records for name in one}), missing, **dialect)
        table.writeheader()
        table.writerows(records)


def psychopy(stem, rows):
    """Each loop and keyboard has its own columns, times are in seconds, and every line ends in a comma."""
    records = [{"welcome.keys": "space", "welcome.rt": 4.2}]
    for number, (practice, one, key, correct, time) in enumerate(_trials(rows)):
        loop, keyboard = ("practice_loop", "key_resp") if practice else ("trials", "key_resp_2")
        own = {"keys": str(key), "corr": correct, "rt": time and time / 1000, "started": 3.5 * number}
        records.append(one | {f"{loop}.thisN": number} | {f"{keyboard}.{k}": v for k, v in own.items()})
    everywhere = {"participant": rows["participant"].iloc[0], "frameRate": 59.9, "": ""}
    _save(stem.with_suffix(".csv"), [one | everywhere for one in records], "utf-8-sig")


def jspsych(stem, rows):
    """A row for each screen, every cell in quotation marks, and nobody's name."""
    records = [{"success": "true", "trial_type": "preload"}, {"rt": 5000, "stimulus": "<p>Hello,\n</p>"}]
    for practice, one, key, correct, time in _trials(rows):
        records.append({"rt": "null", "stimulus": "<div>+</div>", "response": "null", "task": "fixation"})
        shown = f'["media/{one["stimulus"]}"]' if "stimulus" in one else f'<img src="{one["left"]}">'
        own = {"rt": time or "null", "response": key or "null", "correct": str(bool(correct)).lower()}
        records.append(one | own | {"stimulus": shown, "task": "practice" if practice else "response"})
    records = [one | {"trial_index": n, "time_elapsed": 900 * n + 5} for n, one in enumerate(records)]
    _save(stem.with_suffix(".csv"), records, quoting=csv.QUOTE_ALL)


def opensesame(stem, rows):
    """Running averages lie beside each trial's own values, and everyone is subject 0 by default."""
    records = [
        one
        | {"acc": 100, "accuracy": 100, "avg_rt": 800, "total_correct": number, "total_response_time": 77}
        | {"correct": correct, "correct_keyboard": correct, "correct_response": _right_key(key, correct)}
        | {"response": str(key), "response_keyboard": str(key)}
        | {"response_feedback": "space", "response_time_feedback": 700 + number // 10}
        | {"response_time": time or 9000, "response_time_keyboard": time or 9000, "time_keyboard": 5}
        | {"practice": "yes" if practice else "no", "count_trial_sequence": number}
        | {"subject_nr": 0, "subject_parity": "even"}
        for number, (practice, one, key, correct, time) in enumerate(_trials(rows))
    ]
    _save(stem.with_suffix(".csv"), records, quoting=csv.QUOTE_ALL)


def _eprime(rows):
    for practice, one, key, correct, time in _trials(rows):
        probe = {"ACC": correct, "CRESP": _right_key(key, correct), "RESP": key or "", "RT": time or 0}
        others = {"Fixation.ACC": 0, "Fixation.RT": 0, "Welcome.RESP": "{SPACE}", "Welcome.RT": 5210}
        yield (
            practice,
            one | others | {f"Probe.{k}": v for k, v in probe.items()},
        )


def edataaid(stem, rows):
    """Tab-separated UTF-16, below a line with the file's name. `Trial` starts again in each block."""
    records = [
        {"Subject": rows["participant"].iloc[0], "Procedure[Block]": "PracProc" if practice else "BlockProc"}
        | {"Trial": number % 20 + 1}
        | one
        for number, (practice, one) in enumerate(_eprime(rows))
    ]
    _save(
        stem.with_suffix(".txt"),
        records,
        "utf-16",
        "C:\\data\\rotation-1-1.edat3\r\n",
        "NULL",
        delimiter="\t",
    )


def eprime_log(stem, rows):
    """The text file that E-Prime writes as it runs. A block's frame follows those of its trials."""

    def frame(level, values):
        lines = [f"Level: {level}", "*** LogFrame Start ***", *(f"{k}: {v}" for k, v in values.items())]
        return ["\t" * (level - 1) + line for line in (*lines, "*** LogFrame End ***")]

    lines = ["*** Header Start ***", "LevelName: Session", f"Subject: {rows['participant'].iloc[0]}"]
    lines.append("*** Header End ***")
    for block in (True, False):
        for number, (practice, one) in enumerate(_eprime(rows)):
            lines += frame(3, {"Procedure": "TrialProc", "List.Sample": number} | one) * (practice == block)
        lines += frame(2, {"Procedure": "BlockProc", "PracticeMode": "yes" if block else "no"})
    stem.with_suffix(".txt").write_text(
        "\n".join(lines + frame(1, {"Clock": "12:00"})), "utf-16", newline="\r\n"
    )


WRITERS = [psychopy, jspsych, opensesame, edataaid, eprime_log]


def write_logs(writer, folder, trials):
    """A file for each participant. Returns the options that reading them needs."""
    folder.mkdir(exist_ok=True)
    for person, rows in trials.groupby("participant"):
        writer(folder / person, rows)
    return {"encoding": "utf-16"} if writer in (edataaid, eprime_log) else {}


TITLES = ["id", "acc", "score", "time", "subject", "session_id", "key", "answer", "item", "Spalte 3", "block"]


def disguised(table, rng):
    """With its rows and columns in any order, and some titles in capitals or replaced by others."""
    others = list(rng.permutation(TITLES))
    titles = {
        title: rng.choice([title, title.upper(), others.pop()], p=[0.6, 0.25, 0.15])
        for title in table.columns
    }
    return table.iloc[rng.permutation(len(table)), rng.permutation(table.shape[1])].rename(columns=titles)

// One person's attempt: who they are, what they will see and what they have answered. The browser keeps it.
"use strict";

const CHECK_KEYS = ["q", "p", "z", "m"];
const parameters = new URLSearchParams(location.search);

/** An id in the link, or "". A placeholder that Prolific has not filled in would make everyone one person. */
function idInLink(name) {
  const id = (parameters.get(name) ?? "").normalize().trim();
  return /^\{+%.*%\}+$/.test(id) ? "" : id;
}

const linkIds = Object.fromEntries(
  ["participant", "PROLIFIC_PID", "STUDY_ID", "SESSION_ID"].map((name) => [name, idInLink(name)]),
);
// Who the link is for, or "" if it is for anyone.
const linkOwner = linkIds.PROLIFIC_PID || linkIds.participant;
const storageKey = JSON.stringify(["readoutbench", new URL(".", location).pathname, design.digest, linkOwner]);

/** The attempt that was begun in this browser from this link, or null. */
function keptAttempt() {
  try {
    return JSON.parse(localStorage.getItem(storageKey));
  } catch {
    return null;
  }
}

function keep(attempt) {
  try {
    localStorage.setItem(storageKey, JSON.stringify(attempt));
  } catch (error) {
    // With storage blocked the study still runs, and the warning on leaving is all that guards it.
    console.warn("The answers cannot be kept in this browser.", error);
  }
}

function isComplete(attempt) {
  return attempt.rows.length === attempt.steps.length;
}

/** A list's index, and where it came from: the link; else DataPipe; else chance. */
async function chooseList(random) {
  const count = design.lists.length;
  const asked = Number(parameters.get("list"));
  if (Number.isInteger(asked) && asked > 0) return { index: (asked - 1) % count, from: "link" };
  if (design.datapipe && count > 1) {
    try {
      return { index: (await nextCondition()) % count, from: "datapipe" };
    } catch (error) {
      console.warn("DataPipe gave no list.", error);
    }
  }
  return { index: random.randomInt(0, count - 1), from: "chance" };
}

/** The answers from left to right, each with its key. */
function arrangedAnswers(random) {
  const { options, keys, shuffled } = design.responses;
  const ordered = shuffled ? random.shuffle(options) : options;
  return ordered.map((option, place) => ({ ...option, key: keys[place] }));
}

/** The practice, then the files in random order, with a check somewhere in each equal part of them. */
function plannedSteps(files, random) {
  const examples = random.shuffle(design.practice);
  const practice = examples.map((example, n) => ({ phase: "practice", trial: n + 1, ...example }));
  const tests = random.shuffle(files).map((file, n) => [{ phase: "test", trial: n + 1, file }]);
  for (let part = 0; part < design.checks; part += 1) {
    const place = Math.floor(((part + Math.random()) * tests.length) / design.checks);
    const [wanted] = random.shuffle(CHECK_KEYS);
    tests[place].push({ phase: "check", wanted });
  }
  return [...practice, ...tests.flat()];
}

/** Only for someone who has consented, since it may use up one of DataPipe's conditions. */
async function newAttempt(random) {
  const session = random.randomID(10);
  const list = await chooseList(random);
  return {
    ids: { ...linkIds, participant: linkIds.participant || linkOwner || `p${session}` },
    session,
    started: new Date().toISOString(),
    list,
    answers: arrangedAnswers(random),
    steps: plannedSteps(design.lists[list.index], random),
    rows: [], // one for each step that is done
    sent: false,
    downloaded: false,
  };
}

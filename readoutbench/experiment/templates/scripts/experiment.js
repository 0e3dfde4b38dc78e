// Runs the design in index.html: consent, instructions, practice, one list of test trials, and saving.
"use strict";

const page = document.getElementById("page");
const jsPsych = initJsPsych({
  display_element: page,
  show_progress_bar: true,
  auto_update_progress_bar: false,
  message_progress_bar: "",
});

function record(attempt, row) {
  attempt.rows.push(row);
  keep(attempt);
}

function offerAnotherTry(display, attempt, error) {
  return ask(display, "not-loaded", { problem: error.message, download: downloadLink(attempt) });
}

function stimulusTrial(attempt, { phase, trial, file }) {
  const stimulus = file.match(/(\w+)\.\w+$/)[1];
  return {
    type: StimulusResponse,
    file,
    answers: attempt.answers,
    on_failure: (display, error) => offerAnotherTry(display, attempt, error),
    on_finish: ({ trial_type, key, response, rt_ms }) => {
      record(attempt, { trial_type, phase, trial, stimulus, key, response, rt_ms });
    },
  };
}

function feedback(attempt, rightAnswer) {
  function facts() {
    const correct = attempt.rows.at(-1).response === rightAnswer.value;
    return { correct, wrong: !correct, answer: rightAnswer.label };
  }

  return { type: TextResponse, template: "feedback", facts };
}

/** The keys of the usual answers end a check too, so someone who presses them without looking fails it. */
function check(attempt, { phase, wanted }) {
  const letters = CHECK_KEYS.map((key) => ({ value: key, label: key.toUpperCase(), key }));
  const usual = attempt.answers.map(({ key }) => ({ value: "", key, hidden: true }));
  return {
    type: TextResponse,
    template: "check",
    facts: { wanted: wanted.toUpperCase() },
    answers: [...letters, ...usual],
    on_finish: ({ trial_type, key, response }) => {
      record(attempt, { trial_type, phase, key, attention_passed: response === wanted });
    },
  };
}

function trialsOf(attempt, step) {
  if (step.phase === "check") return [check(attempt, step)];
  const trials = [stimulusTrial(attempt, step)];
  if (step.right) trials.push(feedback(attempt, step.right));
  if (step.phase === "test" && step.trial === 1 && design.practice.length) {
    const count = design.lists[attempt.list.index].length;
    trials.unshift({ type: TextResponse, template: "after-practice", facts: { count } });
  }
  return trials;
}

/** Load and run the steps that are not yet done. */
async function carryOn(attempt) {
  const steps = attempt.steps.slice(attempt.rows.length);
  const files = steps.flatMap((step) => step.file ?? []);

  function showProgress(count) {
    show(page, "loading", { count, total: files.length });
  }

  function load(tries) {
    showProgress(0);
    return preload(files, tries, showProgress);
  }

  await untilLoaded(load, (error) => offerAnotherTry(page, attempt, error));
  const facts = { resumed: attempt.rows.length > 0, practice: steps[0].phase === "practice" };
  const instructions = { type: TextResponse, template: "instructions", facts, answers: attempt.answers };
  const trials = [instructions, ...steps.flatMap((step) => trialsOf(attempt, step))];

  function on_start() {
    jsPsych.progressBar.progress = attempt.rows.length / attempt.steps.length;
  }

  page.replaceChildren();
  await jsPsych.run([{ timeline: trials, on_start }]);
}

/** This person's earlier attempt, or null. A link for anyone may have been used by someone else. */
async function earlierAttempt() {
  const attempt = keptAttempt();
  if (!attempt || linkOwner) return attempt;
  const download = isAtRisk(attempt) && downloadLink(attempt);
  const { response } = await ask(page, "same-person", { download });
  return response === "same" ? attempt : null;
}

/** A new attempt, or null for someone who does not consent. */
async function consentedAttempt() {
  const { response } = await ask(page, "consent");
  if (response !== "agree") return null;
  show(page, "loading");
  const attempt = await newAttempt(jsPsych.randomization);
  keep(attempt);
  return attempt;
}

/** Two tabs would overwrite each other's answers, so this one stops when another writes. */
function yieldToOtherTab(event) {
  if (event.key !== storageKey) return;
  window.onbeforeunload = null;
  show(document.body, "other-tab");
}

async function run() {
  window.addEventListener("storage", yieldToOtherTab);
  const attempt = (await earlierAttempt()) ?? (await consentedAttempt());
  if (!attempt) {
    show(page, "declined");
    return;
  }
  // A private window forgets what it kept when it closes.
  window.onbeforeunload = (event) => {
    if (isAtRisk(attempt)) event.preventDefault();
  };
  if (!isComplete(attempt)) await carryOn(attempt);
  await finish(page, attempt);
}

run();

// An attempt as a CSV file, and the last screen, which sends it or offers it for download.
"use strict";

const NOT_TEXT = new RegExp(`^(?:${design.not_text})`);
const EMPTY_ROW = {
  trial_type: "",
  phase: "",
  trial: "",
  stimulus: "",
  key: "",
  response: "",
  rt_ms: "",
  attention_passed: "",
};

/** With an apostrophe before text that a spreadsheet would take for a formula, a number or a date. */
function asText(cell) {
  return NOT_TEXT.test(cell) ? `'${cell}` : cell;
}

function csvOf(attempt) {
  const ids = Object.entries(attempt.ids).map(([name, id]) => [name, asText(id)]);
  const onEveryRow = {
    ...Object.fromEntries(ids),
    session: attempt.session,
    started: attempt.started,
    task: design.task,
    shown_data: design.data,
    list: attempt.list.index + 1,
    list_from: attempt.list.from,
  };
  const rows = attempt.rows.map((row) => ({ ...onEveryRow, ...EMPTY_ROW, ...row }));
  return new jsPsychModule.DataCollection(rows).csv();
}

/** The session makes it unique. The person's exact name is inside the file. */
function fileName(attempt) {
  const person = attempt.ids.participant.replace(/[^a-z0-9]/gi, "_").slice(0, 40);
  const part = isComplete(attempt) ? "" : `-first-${attempt.rows.length}`;
  return `${person}-${attempt.session}${part}.csv`;
}

/** The properties of a link to the answers so far, or null if there are none. */
function downloadLink(attempt) {
  if (!attempt.rows.length) return null;
  const file = new Blob([csvOf(attempt)], { type: "text/csv" });

  function onclick() {
    attempt.downloaded = isComplete(attempt);
    keep(attempt);
  }

  return { href: URL.createObjectURL(file), download: fileName(attempt), onclick };
}

function isAtRisk(attempt) {
  return attempt.rows.length > 0 && !attempt.sent && !attempt.downloaded;
}

async function finish(display, attempt) {
  const download = downloadLink(attempt);
  while (design.datapipe && !attempt.sent) {
    show(display, "sending");
    try {
      await sendFile(fileName(attempt), csvOf(attempt));
      attempt.sent = true;
      keep(attempt);
    } catch (error) {
      await ask(display, "thanks", { download, unsent: true, problem: error.message });
    }
  }
  show(display, "thanks", { download, sent: attempt.sent, unsent: !attempt.sent });
}

// The two requests to DataPipe. A refusal is thrown, with DataPipe's own words and its code.
"use strict";

// Releases of DataPipe differ in their code for a file name that is taken.
const NAME_TAKEN = ["OSF_FILE_EXISTS", "FILE_EXISTS"];

async function askDataPipe(endpoint, fields = {}) {
  const reply = await fetch(`${design.datapipe.address}/${endpoint}/`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ experimentID: design.datapipe.id, ...fields }),
    signal: AbortSignal.timeout(design.patience_ms),
  });
  // A gateway's error page is not JSON.
  const body = await reply.json().catch(() => ({ error: "NO_REPLY" }));
  if (reply.ok && !body.error) return body;
  const refusal = new Error(`${body.message ?? `Status ${reply.status}`} (${body.error})`);
  throw Object.assign(refusal, { code: body.error });
}

/** The next condition, from 0. Each call uses one up. */
async function nextCondition() {
  const reply = await askDataPipe("condition");
  return reply.condition;
}

async function sendFile(filename, data) {
  try {
    await askDataPipe("data", { filename, data });
  } catch (error) {
    // The name holds a random session, so an earlier try arrived and only its reply was lost.
    if (!NAME_TAKEN.includes(error.code)) throw error;
  }
}

// Fetches pictures and videos ahead of time, and presents them. A failure is thrown, with the file's name.
"use strict";

const DOWNLOADS_AT_ONCE = 4;
// Each file's address in the browser's memory.
const fetched = new Map();

/** A file's address in memory. Each further try waits longer, so a slow connection gets through in the end. */
async function fetchStimulus(file, tries) {
  // A page on disk may show the files beside it, but may not fetch them.
  if (location.protocol === "file:") return file;
  if (!fetched.has(file)) {
    const cache = tries > 1 ? "reload" : "default";
    const reply = await fetch(file, { cache, signal: AbortSignal.timeout(design.patience_ms * tries) });
    if (!reply.ok) throw new Error(`status ${reply.status}`);
    fetched.set(file, URL.createObjectURL(await reply.blob()));
  }
  return fetched.get(file);
}

/** Fetch all the files, and tell `onProgress` how many have come. The first failure stops the rest. */
async function preload(files, tries, onProgress) {
  const waiting = [...files];
  let count = 0;
  let failure = null;

  async function fetchInTurn() {
    while (waiting.length && !failure) {
      const file = waiting.shift();
      try {
        await fetchStimulus(file, tries);
        count += 1;
        onProgress(count);
      } catch (error) {
        failure = new Error(`${file}: ${error.message}`);
      }
    }
  }

  await Promise.all(Array.from({ length: DOWNLOADS_AT_ONCE }, fetchInTurn));
  if (failure) throw failure;
}

function playOnce(video) {
  return new Promise((resolve, reject) => {
    video.onended = resolve;
    video.onerror = () => reject(video.error);
    video.play().catch(reject);
  });
}

/** Hold the last frame, then play again. A blank between the two keeps the jump from looking like motion. */
async function repeat(video) {
  for (;;) {
    await sleep(design.hold_ms);
    video.hidden = true;
    video.currentTime = 0;
    await sleep(design.blank_ms);
    if (!video.isConnected) return;
    video.hidden = false;
    await playOnce(video).catch(() => {
      video.currentTime = video.duration;
    });
  }
}

async function presentVideo(frame, address) {
  const video = document.createElement("video");
  // Browsers let only muted videos start by themselves, and phones would fill the screen with them.
  Object.assign(video, { muted: true, playsInline: true, src: address });
  frame.replaceChildren(video);
  await playOnce(video);
  if (design.loop) repeat(video);
}

async function presentPicture(frame, address) {
  const picture = Object.assign(new Image(), { alt: "", src: address });
  await picture.decode();
  frame.replaceChildren(picture);
}

/** Put a stimulus in the frame. Resolves when all of it has been shown, with its last frame still there. */
async function present(frame, file, tries) {
  const presentKind = file.endsWith(".mp4") ? presentVideo : presentPicture;
  try {
    await presentKind(frame, await fetchStimulus(file, tries));
  } catch (error) {
    fetched.delete(file);
    throw new Error(`${file}: ${error.message}`);
  }
}

/** Call `load` with the number of the try until it succeeds. `onFailure` resolves when to try again. */
async function untilLoaded(load, onFailure) {
  for (let tries = 1; ; tries += 1) {
    try {
      return await load(tries);
    } catch (error) {
      await onFailure(error);
    }
  }
}

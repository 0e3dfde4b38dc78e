// A scripted participant, who goes on to the last screen, to a failure, or to trial number `stop_at`.
// `plan` gives each stimulus's answer and the milliseconds to wait. The result is what was seen.
const [plan, { attentive = true, presses_twice = false, stop_at = null }, done] = arguments;
const seen = { trials: [], feedback: [] };
const find = (selector) => document.querySelector(selector);
const wait = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));
const buttons = () => [...document.querySelectorAll("button")];
const labelled = (label) => buttons().find((button) => button.firstChild.textContent === label);
const hint = (button) => button.lastChild.textContent.toLowerCase();
let lastKey = null;

function press(key, repeat = false) {
  const code = key === "space" ? "Space" : "";
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, code, repeat, bubbles: true }));
}

async function judge(shown) {
  const code = jsPsych.getCurrentTrial().file.match(/(\w+)\.\w+$/)[1];
  const [label, delay] = plan[code] ?? [buttons()[0].firstChild.textContent, 0];
  const layout = buttons().map((button) => button.textContent);
  seen.trials.push({ code, layout, width: shown.videoWidth ?? shown.naturalWidth });
  await wait(delay);
  lastKey = hint(labelled(label));
  press(lastKey);
}

// Before a screen takes presses, and while a video plays, nothing may count.
function fidget() {
  const video = find("video");
  if (video) {
    video.playbackRate = 8;
    press("f");
  }
  if (presses_twice && lastKey) press(lastKey);
}

async function takePart() {
  // The second press comes as soon as the next screen does, on a machine of any speed.
  const watcher = new MutationObserver(() => presses_twice && find(".letters") && press(lastKey));
  watcher.observe(document.body, { childList: true, subtree: true });
  for (; !/Thank you|did not load/.test(document.body.innerText); await wait(4)) {
    if (!find("button:enabled")) {
      fidget();
    } else if (find(".frame")) {
      if (seen.trials.length + 1 === stop_at) break;
      await judge(find("video, img"));
    } else if (find(".letters")) {
      if (presses_twice) press(lastKey, true);
      press(attentive ? find("b").textContent : lastKey);
    } else if (labelled("I agree")) {
      labelled("I agree").click();
    } else {
      if (find("h2")) seen.feedback.push(find("h2").textContent);
      press("space");
    }
  }
  watcher.disconnect();
  return seen;
}

takePart().then(done, (error) => done(String(error)));

// Shows the templates of index.html, and waits for one of their buttons, by a tap or by its key.
"use strict";

const design = JSON.parse(document.getElementById("design").textContent);

function sleep(milliseconds) {
  return new Promise((wake) => setTimeout(wake, milliseconds));
}

/**
 * Show a template, with its buttons disabled. Its elements can name an entry of `facts`:
 * `data-if` is kept only if that is true, `data-slot` holds it, and `data-link` takes its properties.
 */
function show(display, template, facts = {}) {
  const content = document.getElementById(template).content.cloneNode(true);
  for (const part of content.querySelectorAll("[data-if]")) {
    if (!facts[part.dataset.if]) part.remove();
  }
  for (const slot of content.querySelectorAll("[data-slot]")) {
    slot.replaceChildren(facts[slot.dataset.slot]);
  }
  for (const link of content.querySelectorAll("[data-link]")) {
    Object.assign(link, facts[link.dataset.link]);
  }
  for (const button of content.querySelectorAll("button")) {
    button.disabled = true;
  }
  display.replaceChildren(content);
  display.closest("main")?.scrollTo(0, 0);
}

/** Buttons for `answers`. Each has a `value`, and may have a `label` and a `key`, or be `hidden`. */
function answerButtons(answers) {
  const buttons = document.createDocumentFragment();
  for (const { value, label = "", key, hidden = false } of answers) {
    const button = Object.assign(document.createElement("button"), { value, hidden });
    button.append(label);
    if (key) button.dataset.key = key;
    if (key && key.toUpperCase() !== label) {
      const hint = document.createElement("kbd");
      hint.textContent = key.toUpperCase();
      button.append(hint);
    }
    buttons.append(button);
  }
  return buttons;
}

/** The Latin letter or digit that a key types. In other alphabets, the one at its place on a US keyboard. */
function keyName(event) {
  const isLatin = /^[a-z0-9]$/i.test(event.key);
  const name = isLatin ? event.key : event.code.replace(/^(Key|Digit|Numpad)/, "");
  return name.toLowerCase();
}

/** Enable the buttons. Resolves to the `response`, `key` and `rt_ms` of the first to be pressed. */
function nextPress(display) {
  const buttons = [...display.querySelectorAll(":not([inert]) > button")];
  const listening = new AbortController();
  const options = { signal: listening.signal };
  const opened = performance.now();

  return new Promise((resolve) => {
    function press(button, key) {
      listening.abort();
      resolve({ response: button.value, key, rt_ms: Math.round(performance.now() - opened) });
    }

    function onKey(event) {
      const key = keyName(event);
      const button = buttons.find((one) => one.dataset.key === key);
      const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
      if (!button?.isConnected || isShortcut) return;
      event.preventDefault();
      if (!event.repeat) press(button, key);
    }

    document.addEventListener("keydown", onKey, options);
    for (const button of buttons) {
      button.disabled = false;
      button.addEventListener("click", () => press(button, "button"), options);
    }
  });
}

/** Show a template and wait for a press. It takes none at first, which would be meant for the last screen. */
async function ask(display, template, facts = {}) {
  show(display, template, facts);
  await sleep(design.settle_ms);
  return nextPress(display);
}

// The two kinds of jsPsych trial. Those that come with jsPsych take keys or taps, but not both.
"use strict";

const { COMPLEX, FUNCTION, INT, OBJECT, STRING } = jsPsychModule.ParameterType;
const ANSWERS = { type: COMPLEX, array: true, default: [] };
const PRESS = { response: { type: STRING }, key: { type: STRING }, rt_ms: { type: INT } };

/** A template of index.html, until one of its buttons is pressed. */
class TextResponse {
  static info = {
    name: "text-response",
    version: "1.0.0",
    parameters: { template: { type: STRING }, facts: { type: OBJECT, default: {} }, answers: ANSWERS },
    data: PRESS,
  };

  trial(display, { template, facts, answers }) {
    return ask(display, template, { ...facts, answers: answerButtons(answers) });
  }
}

/** A cross, then a stimulus, which can be answered once all of it has been shown. */
class StimulusResponse {
  static info = {
    name: "stimulus-response",
    version: "1.0.0",
    parameters: { file: { type: STRING }, answers: ANSWERS, on_failure: { type: FUNCTION } },
    data: PRESS,
  };

  async trial(display, { file, answers, on_failure }) {
    async function showStimulus(tries) {
      show(display, "trial", { answers: answerButtons(answers) });
      const frame = display.querySelector(".frame");
      await sleep(design.fixation_ms);
      await present(frame, file, tries);
    }

    await untilLoaded(showStimulus, (error) => on_failure(display, error));
    return nextPress(display);
  }
}

"""Someone at a browser."""

import io
from pathlib import Path

import pandas as pd
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from readoutbench.files.stimuli import stimulus_code

SCRIPT = Path(__file__).with_name("participant.js").read_text()


def table_of(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


class Person:
    def __init__(self, browser, downloads):
        self.browser = browser
        self.downloads = downloads
        self.until = WebDriverWait(browser, 30, 0.02).until
        downloads.mkdir()
        browser.set_script_timeout(60)
        self.devtools("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(downloads))

    def devtools(self, command, **fields):
        return self.browser.execute_cdp_cmd(command, fields)

    def evaluate(self, expression):
        return self.browser.execute_script(f"return {expression}")

    @property
    def text(self):
        return self.evaluate("document.body.innerText")

    def sees(self, words):
        self.until(lambda _: words in self.text, f"The page does not say {words!r}")

    def button(self, label):
        """Once it can be pressed."""
        path = f"//button[not(@disabled) and text()[1] = '{label}']"
        return self.until(lambda page: page.find_elements(By.XPATH, path), f"No button says {label!r}")[0]

    def click(self, label):
        self.button(label).click()

    def tap(self, label):
        """With a finger, which reaches only what is on the screen."""
        place = self.browser.execute_script("return arguments[0].getBoundingClientRect()", self.button(label))
        assert place["left"] >= 0 and place["right"] <= self.evaluate("innerWidth")
        assert place["top"] >= 0 and place["bottom"] <= self.evaluate("innerHeight")
        assert place["height"] >= 44
        middle = {"x": place["x"] + place["width"] / 2, "y": place["y"] + place["height"] / 2}
        self.devtools("Input.dispatchTouchEvent", type="touchStart", touchPoints=[middle])
        self.devtools("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])

    def press(self, key, code):
        for kind in ("keyDown", "keyUp"):
            self.devtools("Input.dispatchKeyEvent", type=kind, key=key, code=code)

    def goes_on(self, answers=None, delays=None, **habits):
        """From the present screen. `answers` are buttons' labels by id; by default, the first button."""
        plan = {
            stimulus_code(name): (label, (delays or {}).get(name, 0))
            for name, label in dict({} if answers is None else answers).items()
        }
        seen = self.browser.execute_async_script(SCRIPT, plan, habits)
        assert isinstance(seen, dict), seen
        return seen

    def takes_part(self, address, answers=None, **habits):
        self.browser.get(address)
        return self.goes_on(answers, **habits)

    def download(self):
        link = self.browser.find_element(By.PARTIAL_LINK_TEXT, "download")
        file = self.downloads / link.get_attribute("download")
        link.click()
        self.until(lambda _: file.exists() and file.stat().st_size)
        return file.read_bytes().decode()

    @property
    def is_warned_on_leaving(self):
        return not self.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")

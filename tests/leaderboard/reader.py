"""Someone who reads a board in a browser."""

import json
from urllib.parse import unquote

from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

VISIBLE = "[...document.querySelectorAll(arguments[0])].filter((one) => one.checkVisibility())"


class Reader:
    def __init__(self, browser):
        self.browser = browser
        self.run = browser.execute_script

    def open(self, page, query=""):
        self.browser.get(page.as_uri() + query)
        return self

    def resize(self, width):
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def requests(self):
        """The addresses that were asked for since the last call."""
        events = [json.loads(entry["message"])["message"] for entry in self.browser.get_log("performance")]
        return {
            one["params"]["request"]["url"] for one in events if one["method"] == "Network.requestWillBeSent"
        }

    def each(self, selector, expression):
        """An expression in `one`, for each element that is displayed."""
        return self.run(f"return {VISIBLE}.map((one) => {expression})", selector)

    def texts(self, selector):
        return [" ".join(text.split()) for text in self.each(selector, "one.innerText")]

    def names(self):
        return self.each("tr[data-line]", "one.dataset.name")

    def click(self, selector, text=""):
        script = f"return {VISIBLE}.find((one) => one.innerText.includes(arguments[1]))"
        self.run(script, selector, text).click()

    def tick(self, *names):
        for name in names:
            self.click(f"[data-name='{name}'] input")

    def search(self, words):
        box = self.browser.find_element(By.NAME, "model")
        box.send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, words)

    def choose(self, readout):
        Select(self.browser.find_element(By.NAME, "readout")).select_by_value(readout)

    def downloads(self):
        """The CSV, LaTeX and Markdown of the first table in view."""
        return [unquote(link.partition(",")[2]) for link in self.each("a[download]", "one.href")[:3]]

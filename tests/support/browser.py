"""Headless Chromium, and the console as its user sees it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement

from support.waiting import wait_until

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-sync",
    "--window-size=1280,1000",
]


def program(name: str) -> str:
    path = shutil.which(name)
    assert path, f"{name} is not on PATH. scripts/test installs it."
    return path


def card(title: str) -> str:
    """The selector of a card or a panel."""
    return f'section[aria-label="{title}"]'


class Console:
    def __init__(self, driver: webdriver.Chrome) -> None:
        self.driver = driver

    def open(self, url: str) -> None:
        self.driver.get("about:blank")
        self.faults()
        self.driver.get(url)
        self.run("performance.setResourceTimingBufferSize(100000)")

    def run(self, script: str, *args: object) -> Any:
        return self.driver.execute_script(script, *args)

    def text(self, selector: str = "body") -> str:
        return str(self.run("return document.querySelector(arguments[0])?.innerText ?? ''", selector))

    def wait_for(self, words: str, selector: str = "body", timeout: float = 60) -> None:
        def shown() -> bool:
            assert words in (text := self.text(selector)), text
            return True

        wait_until(shown, f"{words!r} in {selector}", timeout)

    def rows(self, title: str) -> list[list[str]]:
        """The cells of a card's table."""
        script = (
            "return [...document.querySelectorAll(arguments[0])].map(r => [...r.cells].map(c => c.innerText))"
        )
        return list(self.run(script, card(title) + " tbody tr"))

    def find(self, selector: str) -> WebElement:
        return wait_until(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector), selector)[0]

    def button(self, name: str, within: str = "body") -> WebElement:
        """By the name that a screen reader gives it."""
        script = """return [...document.querySelectorAll(arguments[1] + ' button')]
            .find(button => (button.ariaLabel ?? button.innerText) === arguments[0])"""
        return wait_until(lambda: self.run(script, name, within), f"the button {name}")

    def press(self, *keys: str) -> None:
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def focus(self) -> str:
        return str(self.run("const at = document.activeElement; return at.ariaLabel ?? at.innerText"))

    def chart(self) -> dict[str, dict[int, float]]:
        """Each series' value for each broker, worked back from where Chart.js has drawn it."""
        script = """
            const chart = Chart.getChart(arguments[0]);
            return chart?.data.datasets.map((series, at) => [series.label, chart.getDatasetMeta(at).data
                .map((mark, n) => [series.data[n].broker?.id, chart.scales.y.getValueForPixel(mark.y)])])"""
        drawn = wait_until(lambda: self.run(script, self.find("canvas")), "the chart")
        return {label: {n: value for n, value in marks if n is not None} for label, marks in drawn}

    def requests(self, ending: str = "") -> list[dict[str, Any]]:
        """What the page has fetched, with `name` and `transferSize`."""
        entries = self.run("return performance.getEntriesByType('resource').map(entry => entry.toJSON())")
        return [entry for entry in entries if entry["name"].endswith(ending)]

    def await_polls(self, count: int) -> None:
        wanted = len(self.requests("/hosts")) + count
        wait_until(lambda: len(self.requests("/hosts")) >= wanted, "the page to refresh")

    def faults(self) -> list[str]:
        """Script errors and breaches of the page's policy since the last call."""
        entries = self.driver.get_log("browser")
        return [e["message"] for e in entries if e["level"] == "SEVERE" and e["source"] != "network"]


@contextmanager
def browser() -> Iterator[Console]:
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    driver = webdriver.Chrome(service=Service(program("chromedriver")), options=options)
    try:
        yield Console(driver)
    finally:
        driver.quit()

import json
import re
import shutil
from html import unescape

import numpy as np
import pytest

from labagent import Study, plugins
from labagent.record import Record


class Report:
    """A written page, read without a browser."""

    def __init__(self, path):
        self.path, self.html = path, path.read_text(encoding="utf-8")
        self.html = self.html[: self.html.index("</main>")]
        body = re.sub(r"<(script|style).*?</\1>", "", self.html, flags=re.S)
        self.text = unescape(" ".join(re.sub(r"<[^>]+>", " ", body).split()))
        found = re.findall(r"<figcaption>(.*?)</figcaption>.*?application/json\">(.*?)</script>", self.html, re.S)
        self.figures = {unescape(caption): json.loads(figure) for caption, figure in found}

    def trace(self, caption, name):
        return next(trace for trace in self.figures[caption]["data"] if trace.get("name") == name)


@pytest.fixture
def read():
    return Report


@pytest.fixture
def report():
    def write(*folders):
        return Report(plugins.find("reporter", "campaign")([Record.load(each) for each in folders], folders[0]))

    return write


@pytest.fixture
def drive(tmp_path):
    """Runs a Study; `measure(values, noise, run)` gives the metrics, or the text of a failure."""

    def run_study(measure, name="study", stop_after=None, asking=("main",), **keys):
        problem = {
            "knobs": {"x": {"low": 0.0, "high": 1.0, "stock": 0.9}, "idle": {"low": 0, "high": 9, "stock": 5}},
            "goal": {"minimize": "cost"},
            "optimizer": {"name": "random"},
            "budget": {"runs": 60},
        }
        rng, told = np.random.default_rng(0), 0
        with Study(problem | keys, tmp_path / name) as study:
            while not study.done and told != stop_after:
                for run in filter(None, [study.ask(bench) for bench in asking]):
                    metrics = measure(run.knobs | run.conditions, 0.002 * rng.normal(), run)
                    study.fail(run, metrics) if isinstance(metrics, str) else study.tell(run, metrics)
                    told += 1
        return tmp_path / name

    return run_study


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium; see .ci/install-browser")
    with playwright.sync_playwright() as running:
        chromium = running.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser):
    """Opens a report, and holds it to what every page promises."""
    context = browser.new_context()

    def open_page(path, width=1200):
        page, errors, requests = context.new_page(), [], []
        page.set_viewport_size({"width": width, "height": 900})
        page.on("console", lambda message: message.type in ("error", "warning") and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri(), timeout=240_000)
        page.wait_for_selector("body[data-drawn]", timeout=240_000)
        assert errors == []
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        marks = ".point, .js-line, .box, .hm image"
        drawn = page.eval_on_selector_all(
            ".plot", f"plots => plots.map(p => !!p.querySelector('.cartesianlayer :is({marks})'))"
        )
        assert drawn and all(drawn)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_page
    context.close()

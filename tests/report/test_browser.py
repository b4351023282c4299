import html
import json
import os
import re
import shutil
import subprocess

import pytest

import sbo
from sbo.core.description import Output
from sbo.core.space import Variable

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync", "--enable-logging=stderr", "--window-size=1200,900"]
FLAGS += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
NAMES = {"input": "<b>w</b>", "option": "%{x} $a$", "output": "R&amp;D <i>", "unit": "<sup>", "reason": "</script><h1>"}

# Drags a box over the upper half of the first parallel axis, double-clicks, and notes what the page then holds.
PROBE = """<script>
const pause = () => new Promise((resolve) => setTimeout(resolve, 600));
const texts = (selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent);
(async () => {
  await pause();
  const plots = [...document.querySelectorAll(".plot")], plot = plots.at(-1), area = plot.querySelector(".nsewdrag");
  const starts = () => plot.data.filter((trace) => trace.mode === "lines+markers")
    .flatMap((trace) => trace.y.filter((y, point) => trace.x[point] === 0 && y !== null));
  const mouse = (target, type, x, y) => {
    const { left, top } = area.getBoundingClientRect(), { xaxis, yaxis } = plot._fullLayout;
    const place = { clientX: left + xaxis.l2p(x), clientY: top + yaxis.l2p(y) };
    target.dispatchEvent(new MouseEvent(type, { ...place, bubbles: true, buttons: 1 }));
  };
  const before = starts();
  mouse(area, "mousedown", -0.2, 1.05);
  mouse(document, "mousemove", 0.2, 0.5);
  await pause();
  mouse(document, "mouseup", 0.2, 0.5);
  await pause();
  const selected = starts();
  for (const type of ["mousedown", "mouseup", "mousedown", "mouseup"]) mouse(area, type, 1.5, 0.5);
  await pause();
  document.body.textContent = JSON.stringify({
    before, selected, after: starts(), labels: texts(".plot text"), cells: texts("td"), headings: texts("h1"),
    drawn: plots.map((one) => one.querySelectorAll(".trace").length),
    buttons: [...document.querySelectorAll(".modebar-btn")].map((button) => button.dataset.title),
    requests: performance.getEntriesByType("resource").map((entry) => entry.name),
  });
})();
</script>"""


@pytest.fixture(scope="module")
def seen(study_of, tmp_path_factory):
    if not (browser := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    variables = [Variable(NAMES["input"]), Variable("kind", "choice", options=(NAMES["option"], "plain"))]
    outputs = [Output(NAMES["output"], "minimize", unit=NAMES["unit"]), Output("gain", "maximize", lower=0.2)]
    study = study_of(variables, outputs, lambda w, kind: NAMES["reason"] if w > 0.9 else (w * len(kind), w))
    folder = tmp_path_factory.mktemp("browser")
    page = folder / "report.html"
    sbo.Report(study, title=NAMES["reason"]).write(page)
    page.write_bytes(page.read_bytes() + PROBE.encode())
    command = [browser, *FLAGS, f"--user-data-dir={folder / 'profile'}", "--virtual-time-budget=20000", "--dump-dom"]
    done = subprocess.run([*command, page.as_uri()], capture_output=True, encoding="utf-8", timeout=240, check=True)
    assert "CONSOLE" not in done.stderr
    return json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout, re.DOTALL)[1]))


def test_every_plot_is_drawn_offline(seen):
    assert len(seen["drawn"]) == 6
    assert all(seen["drawn"])
    assert seen["requests"] == []
    assert "Zoom" in seen["buttons"]
    assert not re.search("cloud|share", " ".join(seen["buttons"]), re.IGNORECASE)


def test_names_stay_text(seen):
    with_unit = f"{NAMES['output']} [{NAMES['unit']}]"
    assert {NAMES["input"], NAMES["option"], NAMES["output"], with_unit} <= set(seen["labels"])
    assert {NAMES["input"], f"{NAMES['option']}, plain", NAMES["reason"], with_unit} <= set(seen["cells"])
    assert len(seen["headings"]) == 1


def test_dragging_picks_out_parallel_lines(seen):
    assert 0 < len(seen["selected"]) < len(seen["before"])
    assert seen["selected"] == [start for start in seen["before"] if start >= 0.5]
    assert seen["after"] == seen["before"]

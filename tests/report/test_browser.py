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
  const overlaps = () => {
    const boxes = [...plots.at(-2).querySelectorAll(".cartesianlayer text, .infolayer text")]
      .filter((node) => node.textContent).map((node) => [node.textContent, node.getBoundingClientRect()]);
    const apart = (a, b) => a.right <= b.left || b.right <= a.left || a.bottom - 2 <= b.top || b.bottom - 2 <= a.top;
    const frame = plots.at(-2).getBoundingClientRect();
    return [
      ...boxes.flatMap(([text, a], i) => boxes.slice(0, i).filter(([, b]) => !apart(a, b)).map(([met]) => [text, met])),
      ...boxes.filter(([, a]) => a.left < frame.left || a.right > frame.right).map(([text]) => [text]),
    ];
  };
  const wide = overlaps();
  const column = (index) => texts(`.sortable td:nth-child(${index})`), sorted = [];
  for (const _ of [1, 2]) {
    document.querySelectorAll(".sortable button")[2].click();
    sorted.push(column(3));
  }
  const before = starts();
  mouse(area, "mousedown", -0.2, 1.05);
  mouse(document, "mousemove", 0.2, 0.5);
  await pause();
  mouse(document, "mouseup", 0.2, 0.5);
  await pause();
  const selected = starts();
  for (const type of ["mousedown", "mouseup", "mousedown", "mouseup"]) mouse(area, type, 1.5, 0.5);
  await pause();
  const after = starts(), labels = texts(".plot text");
  document.body.style.width = "360px";
  dispatchEvent(new Event("resize"));
  await pause();
  document.body.textContent = JSON.stringify({
    wide, narrow: overlaps(), narrowWidth: plots.at(-2).querySelector("svg").clientWidth, sorted,
    before, selected, after, labels, cells: texts("td"), headings: texts("h1"),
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
    variables += [Variable("compensation_capacitance", lower=1e-12, upper=5e-9, log=True)]
    variables += [Variable(name, lower=1e5, upper=4.5e5) for name in ("inlet_pressure_upstream", "p2")]
    outputs = [Output(NAMES["output"], "minimize", unit=NAMES["unit"]), Output("gain", "maximize", lower=0.2)]
    study = study_of(variables, outputs, lambda w, kind, *_: NAMES["reason"] if w > 0.9 else (w * len(kind), w))
    folder = tmp_path_factory.mktemp("browser")
    page = folder / "report.html"
    sbo.Report(study, title=NAMES["reason"]).write(page)
    page.write_bytes(page.read_bytes() + PROBE.encode())
    command = [browser, *FLAGS, f"--user-data-dir={folder / 'profile'}", "--virtual-time-budget=20000", "--dump-dom"]
    done = subprocess.run([*command, page.as_uri()], capture_output=True, encoding="utf-8", timeout=240, check=True)
    assert "CONSOLE" not in done.stderr
    return json.loads(html.unescape(re.search("<body.*?>(.*)</body>", done.stdout, re.DOTALL)[1]))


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


def test_no_label_of_the_slices_meets_another_on_a_screen_or_a_phone(seen):
    assert (seen["wide"], seen["narrow"], seen["narrowWidth"]) == ([], [], 320)
    assert {"1e-11", "1e-10", "1e-9"} <= set(seen["labels"])


def test_the_runs_sort_by_value_with_empty_cells_last(seen):
    rising, falling = ([float(text) for text in column if text] for column in seen["sorted"])
    assert rising == sorted(rising) == falling[::-1] and len(seen["sorted"][0]) == 24 > len(rising)
    assert seen["sorted"][0][-1] == seen["sorted"][1][-1] == ""

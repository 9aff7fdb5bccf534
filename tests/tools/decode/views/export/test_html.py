"""The page, in headless Chromium."""

import html
import json
import os
import re
from pathlib import Path
from typing import Any

import pytest

from tests.support import views
from tests.support.programs import Word, capture, run

pytestmark = views.shares_recordings

# Runs after the page's own script, uses it as a reader would, and leaves what it saw in the page.
READER = """<script>
const text = (id) => document.getElementById(id).textContent;
const names = () => [...document.querySelectorAll("tbody tr")].map((r) => r.cells[0].textContent);
const painted = (id) => {
  const canvas = document.getElementById(id);
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return new Set(new Uint32Array(data.buffer)).size;
};
const mouse = (id, type, share, y) => {
  const box = document.getElementById(id).getBoundingClientRect();
  const place = { clientX: box.left + box.width * share, clientY: box.top + y, buttons: 1 };
  document.getElementById(id).dispatchEvent(new MouseEvent(type, place));
};
const seen = { summary: text("summary"), warnings: text("warnings"), hottest: names()[0] };
seen.colours = [painted("flame"), painted("timeline")];
[...document.querySelectorAll("th button")].find((b) => b.textContent === "Calls").click();
seen.most_called = names()[0];
mouse("flame", "mousemove", 0.99, 27);
seen.tip = text("tip");
mouse("flame", "click", 0.99, 27);
seen.flame = text("flame-status");
for (const [type, share] of [["down", 0.5], ["move", 0.6], ["up", 0.6]]) {
  mouse("timeline", "mouse" + type, share, 30);
}
seen.timeline = text("timeline-status");
document.getElementById("search").value = "onerror";
document.getElementById("search").dispatchEvent(new Event("input"));
seen.found = names();
seen.images = document.images.length;
seen.requests = performance.getEntriesByType("resource").length;
document.body.appendChild(document.createElement("output")).textContent = JSON.stringify(seen);
</script>"""


def read_in_browser(tmp_path: Path, *arguments: Word) -> Any:
    page = views.export_to(tmp_path / "page.html", "html", *arguments)
    page.write_text(page.read_text() + READER)
    done = run(
        "chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
        "--disable-background-networking", "--disable-component-update", "--disable-sync",
        *["--no-sandbox"] * (os.geteuid() == 0), f"--user-data-dir={tmp_path / 'browser'}",
        "--enable-logging=stderr", "--window-size=1200,900", "--dump-dom", page.as_uri(),
    )
    assert ":CONSOLE" not in done.stderr
    (seen,) = re.findall("<output>(.*)</output>", done.stdout)
    return json.loads(html.unescape(seen))


@pytest.mark.once
def test_the_page_works_and_names_stay_text(tmp_path: Path) -> None:
    recording = views.hostile()
    seen = read_in_browser(tmp_path, recording.data)

    assert f"Instructions{len(recording.path):,}" in seen["summary"]
    assert "Emulated" in seen["warnings"] and min(seen["colours"]) > 10
    assert seen["hottest"] == views.rows(recording.data)[0]["function"]
    assert seen["most_called"] == "compare"
    assert seen["flame"].startswith(seen["tip"].split("\n")[0] + ": ")
    assert ", from " in seen["timeline"]
    assert seen["found"] == [views.PRINTABLE_NAME] and seen["images"] == seen["requests"] == 0


def page_data(*arguments: Word) -> Any:
    (data,) = re.findall('application/json">(.*?)</script>', views.export("html", *arguments))
    return json.loads(data)


@views.each_architecture
def test_each_thread_has_a_lane(arch: str) -> None:
    recording = views.threaded(arch)
    lanes = page_data(recording.data)["threads"]
    tids = {int(lane["name"].split()[-1]) for lane in lanes if lane["calls"]}
    assert tids == set(recording.paths)


def test_gaps_and_samples_are_on_the_timeline() -> None:
    traced = page_data(capture("snapshots/juno-uname-002"))
    assert sum(len(lane["gaps"]) for lane in traced["threads"]) == 2 * traced["gaps"] > 0

    sampled = page_data(capture("samples/perf.data.callgraph-3.8"))
    assert sum(len(lane["samples"]) for lane in sampled["threads"]) == 2 * 1768
    assert sum(sampled["flame"][4::6]) == sampled["weight"] and sampled["time"] == "measured"

"""The file index.html, and the data in it."""

import json
import re
from dataclasses import replace

from kernelgrid.matrix.report import Report
from kernelgrid.model.facts import Facts
from kernelgrid.model.locations import Location
from kernelgrid.storage.own_files import is_ours
from kernelgrid.views import html
from support.records import column, matrix, passed, proven, result


def said_of_each_test(one):
    page = "".join(html.render(Report(matrix(one))))
    data = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])
    [shown] = data["columns"]
    notes = [dict(zip(data["noteFields"], data["notes"][n], strict=True)) for n in shown["note"]]
    return notes, [data["locations"][n] for n in shown["location"]]


def test_the_page_is_known_as_ours(tmp_path):
    path = tmp_path / "index.html"
    path.write_text("".join(html.render(Report(matrix()))), "utf-8")
    assert is_ours(path)


def test_passes_share_a_note_only_if_they_say_the_same():
    tests = {
        "a": proven("add"),
        "b": proven("mul"),
        "c": "passed",
        "d": passed(device="cpu"),
        "e": result("passed", output="hello"),
        "f": result("passed", is_quarantined=True),
    }
    notes, _ = said_of_each_test(column("gpu", tests, evidence="device", needs_proof=True))
    assert [note["verdict"] for note in notes] == ["device"] * 2 + ["elsewhere"] * 4
    assert [note["figures"][-1][1] for note in notes[:2]] == ["add", "mul"]
    assert [note["evidence"] for note in notes[2:4]] == ["unverified", "host"]
    assert (notes[4]["output"], notes[5]["is_quarantined"]) == ("hello", True)


def test_passes_that_share_a_note_keep_their_own_lines():
    tests = {f"t{n}": replace(passed(), facts=Facts(location=Location("k.py", n))) for n in (3, 7)}
    _, locations = said_of_each_test(column("cpu", tests | {"u": "passed"}))
    assert locations == ["k.py:3", "k.py:7", ""]

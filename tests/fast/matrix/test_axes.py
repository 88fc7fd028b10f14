"""Which version is blamed, where a column's name holds several."""

import itertools

import pytest

from kernelgrid.junit.properties import Heading, decode_heading, encode_heading
from kernelgrid.matrix.merge import column_of
from kernelgrid.matrix.news import describe
from kernelgrid.matrix.turns import along_versions
from support.records import column, foreign, matrix


def declared(template, status, **axes):
    return column(template.format(**axes), {"t": status}, template=template, axes=axes)


def lines(*columns):
    sections = describe([], along_versions(matrix(*columns)))
    return sorted(line.replace(" unit::t:", "") for one in sections for line in one.lines)


def grid(fails, make=declared):
    for triton, numpy in itertools.product(["3.10", "3.9"], ["2.4", "2.2"]):
        status = "failed" if fails(triton, numpy) else "passed"
        yield make("triton-{triton}-numpy-{numpy}", status, triton=triton, numpy=numpy)


def by_name_alone(template, status, **axes):
    return column_of([foreign(template.format(**axes), {"t": status})])


@pytest.mark.parametrize("make", [declared, by_name_alone])
def test_only_the_axis_at_fault_is_blamed(make):
    assert lines(*grid(lambda triton, numpy: numpy == "2.4", make)) == [
        "broke in triton-3.10-numpy-2.4: passed -> failed (numpy 2.2 -> 2.4)",
        "broke in triton-3.9-numpy-2.4: passed -> failed (numpy 2.2 -> 2.4)",
    ]


@pytest.mark.parametrize("make", [declared, by_name_alone])
def test_a_fault_of_one_combination_shows_along_both_axes(make):
    assert lines(*grid(lambda *both: both == ("3.9", "2.4"), make)) == [
        "broke in triton-3.9-numpy-2.4: passed -> failed (numpy 2.2 -> 2.4)",
        "mended in triton-3.10-numpy-2.4: failed -> passed (triton 3.9 -> 3.10)",
    ]


def test_columns_that_differ_in_two_axes_blame_neither():
    old = declared("t{a}-n{b}", "passed", a="1", b="1")
    assert lines(old, declared("t{a}-n{b}", "failed", a="2", b="2")) == []


def test_the_last_version_with_a_verdict_is_named():
    history = {"1": "passed", "4": "failed"}
    columns = [declared("s{sdk}-p{py}", one, sdk=sdk, py="3") for sdk, one in history.items()]
    assert lines(*columns, column("s2-p3", {}, state="no-device")) == [
        "broke in s4-p3: passed -> failed (sdk 1 -> 4)"
    ]


@pytest.mark.parametrize(
    ("old", "new", "has_order"),
    [
        ("cu126", "cu130", True),
        ("py39", "py310", True),
        ("neuron2.9", "neuron2.10", True),
        ("v9", "10", True),
        ("2.13", "nightly", True),
        ("stable", "nightly", True),
        ("gfx942", "gfx950", False),
        ("sm_80", "sm_90", False),
        ("mi-300", "mi-355", False),
        ("eager", "graph", False),
    ],
)
def test_which_values_have_an_order(old, new, has_order):
    found = lines(declared("on-{x}", "failed", x=new), declared("on-{x}", "passed", x=old))
    assert found == ([f"broke in on-{new}: passed -> failed"] if has_order else [])


def test_versions_are_compared_within_each_value_of_an_axis_without_order():
    cells = [("sm80", "2", "passed"), ("sm90", "1", "passed"), ("sm90", "2", "failed")]
    columns = [declared("{chip}-{sdk}", status, chip=chip, sdk=sdk) for chip, sdk, status in cells]
    assert lines(*columns) == ["broke in sm90-2: passed -> failed"]


def test_a_number_beside_a_declared_axis_is_an_axis_too():
    old = declared("cuda-12-triton-{version}", "passed", version="3.9")
    assert lines(old, declared("cuda-13-triton-{version}", "failed", version="3.9")) == [
        "broke in cuda-13-triton-3.9: passed -> failed (cuda 12 -> 13)"
    ]


@pytest.mark.parametrize(
    ("old", "new", "step"),
    [
        ("py39-torch2.9", "py310-torch2.9", " (py 39 -> 310)"),
        ("py310-torch2.9", "py310-torch2.10", " (torch 2.9 -> 2.10)"),
        ("torch2.9+cu126", "torch2.9+cu130", " (cu 126 -> 130)"),
        ("torch2.9+cu126", "torch2.10+cu126", " (torch 2.9 -> 2.10)"),
        ("3.9_ubuntu-22.04", "3.10_ubuntu-22.04", " (version 3.9 -> 3.10)"),
        ("torch-2.9-cu130", "torch-nightly-cu130", " (torch 2.9 -> nightly)"),
        ("h100-CUDA12", "h100-CUDA13", ""),
        ("a100-cuda12", "h200-cuda12", None),
        ("sm_80", "sm_90", None),
        ("spy1", "spy2", None),
        ("py39-torch2.9", "py310-torch2.10", None),
    ],
)
def test_other_tools_files_are_compared_along_the_one_number_that_differs(old, new, step):
    found = lines(by_name_alone(new, "failed"), by_name_alone(old, "passed"))
    assert found == ([] if step is None else [f"broke in {new}: passed -> failed{step}"])


def test_the_xml_keeps_every_axis():
    run = declared("{a-b}{c}", "passed", **{"a-b": "1", "c": "11"}).last_run
    [read] = decode_heading(encode_heading(Heading("unit", [run]))).runs
    assert (read.template, read.axes) == ("{a-b}{c}", {"a-b": "1", "c": "11"})

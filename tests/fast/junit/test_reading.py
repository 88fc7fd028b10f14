"""Our XML alone rebuilds the matrix, and other people's is read without false passes."""

from pathlib import Path

import pytest
from hypothesis import given, settings

from kernelgrid.junit.parse import NotJUnit
from kernelgrid.junit.read import read
from kernelgrid.matrix.merge import merge
from kernelgrid.model.column import absent_column
from kernelgrid.model.words import Evidence
from kernelgrid.running.supervising import results_in
from kernelgrid.storage.junit_reader import MAX_BYTES, read_file
from kernelgrid.storage.junit_writer import merged
from support.records import column
from support.strategies import histories


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(histories())
def test_round_trip_in_any_order(records):
    columns = merge(records)
    parts = read("".join(merged(columns.values())), "junit.xml", "")
    assert merge(parts) == merge(reversed(parts)) == columns


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('format" value="1', 'format" value="2', "format 2, which needs a newer"),
        ('state" value="ran', 'state" value="walked', "damaged: 'walked'"),
        ('kernelgrid.run"', 'kernelgrid.runs"', "damaged"),
        ('kernelgrid.run"', 'kernelgrid.shard.3/2"', "is no shard"),
    ],
)
def test_a_heading_that_cannot_be_read_is_refused_by_name(old, new, complaint):
    xml = "".join(merged([column("cpu", {})])).replace(old, new)
    with pytest.raises(NotJUnit, match=complaint):
        read(xml, "junit.xml", "")


CTEST = '<testcase name="a" classname="a" status="notrun"><skipped message="{}"/></testcase>'


def statuses(tmp_path, xml):
    path = tmp_path / "in.xml"
    path.write_bytes(xml if isinstance(xml, bytes) else xml.encode())
    return {test: result.status for test, result in results_in(tmp_path, Path(path.name))}


@pytest.mark.parametrize(
    ("inside", "expected"),
    [
        ('<testcase name="a" status="disabled"/>', {"a": "skipped"}),
        ('<testcase name="a" status="disabled"><failure/></testcase>', {"a": "failed"}),
        ('<testcase name="a"><skipped/><failure/><error/></testcase>', {"a": "error"}),
        ('<testcase name="a"><skipped type="pytest.xfail"/></testcase>', {"a": "xfailed"}),
        ('<testcase name="a"><flakyFailure/></testcase>', {"a": "flaky"}),
        ('<testcase name="a"><failure/></testcase><testcase name="a"/>', {"a": "failed"}),
        ('<testsuite><testcase classname="C" name="a"/></testsuite>', {"C::a": "passed"}),
        ('<testcase name="a"/><error message="died"/>', {"a": "passed", "in.xml": "error"}),
        ('<testcase name="a"/><testcase time="1"/>', {"a": "passed", "in.xml": "missing"}),
        ('<testcase name="a"/><testcase name="a" time="-3"/>', {"a": "passed"}),
        ('<testcase name="a"><skipped/></testcase><testcase name="a"/>', {"a": "passed"}),
        ('<testcase name="a" status="notrun" time="0."/>', {"a": "skipped"}),
        ('<testcase name="a" result="suppressed"/>', {"a": "skipped"}),
        ('<testcase name="a" status="fail"/>', {"a": "failed"}),
        ('<testcase name="a"><failure/><flakyFailure/></testcase>', {"a": "failed"}),
        ('<testcase name="a"><rerunFailure/></testcase>', {"a": "failed"}),
        ('<testcase name="a" classname="a"/>', {"a": "passed"}),
        ('<testcase name="a"><failure message="[XPASS(strict)] x"/></testcase>', {"a": "xpassed"}),
        ('<testsuite tests="0" skips="9"><testcase name="a"/></testsuite>', {"a": "passed"}),
        (
            '<testsuite failures="1"><testcase name="a"/></testsuite>',
            {"a": "passed", "in.xml": "error"},
        ),
        (
            '<testsuite failures="2"><testcase name="a"><flakyError/></testcase></testsuite>',
            {"a": "flaky"},
        ),
        (
            '<testsuite><testsuite name="x"><testcase name="a"/></testsuite>'
            '<testsuite name="y"><testcase name="a"><failure/></testcase></testsuite></testsuite>',
            {"x::a": "passed", "y::a": "failed"},
        ),
        (CTEST.format("Required Files Missing"), {"a": "error"}),
        (CTEST.format("Fixture dependency failed"), {"a": "error"}),
        (CTEST.format("SKIP_RETURN_CODE=77"), {"a": "skipped"}),
        (
            '<testcase name="a">\x1b]0;\x1b[3</testcase><testcase name="b"><failure/>\a</testcase>',
            {"a": "passed", "b": "failed"},
        ),
        ('<testsuite failures="1"/>', {"in.xml": "error"}),
        ("", {"in.xml": "error"}),
        (
            '<testcase name="a"><skipped message="Unable to find executable"/></testcase>',
            {"a": "error"},
        ),
    ],
)
@pytest.mark.parametrize("root", ["<testsuite>{}</testsuite>", "<testsuites>{}</testsuites>"])
def test_dialects(tmp_path, root, inside, expected):
    assert statuses(tmp_path, root.format(inside)) == expected


@pytest.mark.parametrize(
    ("last", "expected"),
    [("", "flaky"), ("<failure/>", "failed"), ("<skipped/>", "failed"), ("<error/>", "error")],
)
def test_pytest_writes_reruns_as_passes(tmp_path, last, expected):
    tries = '<testcase name="a"/>' * 2 + f'<testcase name="a">{last}</testcase>'
    assert statuses(tmp_path, f'<testsuite name="pytest">{tries}</testsuite>') == {"a": expected}


def test_no_message_of_a_test_is_lost(tmp_path):
    (tmp_path / "in.xml").write_text(
        '<testsuite><testcase name="a"><failure>one</failure><failure message="two"/></testcase>'
        '<testcase name="a"><error>three</error></testcase><system-out>log</system-out></testsuite>'
    )
    [(_, result)] = results_in(tmp_path, Path("in.xml"))
    assert (result.details.split(), result.output) == (["one", "two", "three"], "log")


def test_a_file_cut_anywhere_is_bad_and_invents_no_pass(tmp_path):
    xml = '<testsuites><testsuite><testcase name="a"/><testcase name="b"><failure>x</failure>'
    xml += "</testcase></testsuite></testsuites>"
    for length in range(len(xml)):
        found = statuses(tmp_path, xml[:length])
        assert found.pop("in.xml") == "error"
        assert found.get("a") == ("passed" if '"a"/>' in xml[:length] else None)
        assert found.get("b") == ("failed" if "</testcase>" in xml[:length] else None)


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.xml", "wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(NotJUnit, match="larger than 1 GiB"):
        read_file(tmp_path / "huge.xml", "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "latin-1"])
def test_files_as_they_arrive(tmp_path, encoding):
    xml = (
        '\r\n\r\n<?xml version="1.0" encoding="UTF-8"?>\r\n<testsuite><testcase name="café">'
        '<failure message="\x1b[31mred&#27;[0m \x00 &#x0;"/></testcase></testsuite>'
    )
    assert statuses(tmp_path, xml.encode(encoding)) == {"café": "failed"}


def test_a_truncated_file_keeps_its_complete_results_and_is_bad(tmp_path):
    xml = '<testsuite><testcase name="a"/><testcase name="b"><fail'
    assert statuses(tmp_path, xml) == {"a": "passed", "in.xml": "error"}


@pytest.mark.parametrize(
    "xml",
    [
        "<Site/>",
        "not XML",
        b'<?xml version="1.0" encoding="idna"?><testsuite name="\xff"/>',
        '<!DOCTYPE x [<!ENTITY a "b">]><testsuite><testcase name="&a;"/></testsuite>',
        "<testsuite>" * 1000,
        "<testsuite>" + "<a>" * 100 + "</a>" * 100 + '<testcase name="a"/></testsuite>',
        '<!DOCTYPE x [<!ENTITY a SYSTEM "in.xml">]><testsuite>&a;</testsuite>',
    ],
    ids=["other-root", "text", "encoding", "entity", "deep", "deep-within", "external-entity"],
)
def test_what_is_not_junit_is_an_error(tmp_path, xml):
    assert statuses(tmp_path, xml) == {"in.xml": "error"}


@pytest.mark.parametrize(
    ("encoding", "name"), [("iso-8859-1", "niño"), ("shift_jis", "行列"), ("cp1251", "ядро")]
)
def test_a_declared_encoding_is_believed(tmp_path, encoding, name):
    xml = f'<?xml version="1.0" encoding="{encoding}"?><testsuite><testcase name="{name}"/>'
    assert statuses(tmp_path, f"{xml}</testsuite>".encode(encoding)) == {name: "passed"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_cut_within_a_character_is_bad(tmp_path, encoding):
    xml = '<testsuite><testcase name="a"/><testcase name="é'.encode(encoding)[:-1]
    assert statuses(tmp_path, xml)["in.xml"] == "error"


@pytest.mark.parametrize("spelling", ["&#{};", "&#x{:x};", "&#x{:04X};"])
def test_a_reference_to_what_xml_forbids_loses_no_result(spelling):
    codes = [*range(33), *range(0xD7FF, 0xE001), 0xFFFD, 0xFFFE, 0xFFFF, 0x10000]
    cases = (
        f'<testcase name="{code}"><failure>a{spelling.format(code)}b</failure></testcase>'
        for code in codes
    )
    [record] = read(f"<testsuite>{''.join(cases)}</testsuite>", "in.xml", "cpu")
    results = record.suites["tests"]
    assert list(results) == list(map(str, codes))
    for code in (0xD7FF, 0xE000, 0xFFFD, 0x10000):
        assert results[str(code)].details == f"a{chr(code)}b"


def test_a_second_copy_of_a_test_in_our_file_hides_no_failure():
    xml = "".join(merged([column("cpu", {"a": "failed"})]))
    [record] = read(xml.replace("</testsuite>", '<testcase name="a"/></testsuite>'), "in.xml", "")
    assert record.suites["unit"]["a"].status == "failed"


def test_another_tools_pass_takes_no_device_from_a_column_that_never_reported():
    absent = read("".join(merged([absent_column("gpu", Evidence.DEVICE)])), "junit.xml", "")
    theirs = read('<testsuite><testcase name="a"/></testsuite>', "in.xml", "gpu")
    assert merge([*absent, *theirs]) == merge(theirs)
    assert merge(absent)["gpu"].state == "absent"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("attempts", '[{"status": "failed", "seconds": "1"}]'),
        ("attempts", '[{"status": "failed", "seconds": NaN}]'),
        ("attempts", '[{"status": "failed", "message": []}]'),
        ("attempts", '[{"status": "failed", "facts": {"location": {"file": 1}}}]'),
        ("scales", '{"latency": {"unit": 5}}'),
        ("runs", '[{"id": "old", "started": 5}]'),
        ("runs", '[{"id": "old", "versions": {"torch": null}}]'),
        ("runs", '[{"id": "old", "shard": {"count": "2"}}]'),
        ("census", '{"unit": {"deselected": [1]}}'),
        ("cases", '{"ids": {}}'),
    ],
)
def test_a_value_of_the_wrong_type_is_refused_at_once(name, value):
    wrong = f"<properties><property name='kernelgrid.{name}' value='{value}'/></properties>"
    addition = f'{wrong}<testcase name="a">{wrong}</testcase></testsuite>'
    xml = "".join(merged([column("cpu", {})])).replace("_environment", "unit")
    with pytest.raises(NotJUnit, match=r"damaged: .* is no (float|str|int)"):
        read(xml.replace("</testsuite>", addition), "junit.xml", "")

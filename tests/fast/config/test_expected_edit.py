"""Editing expected.toml changes the entries that it is asked to, and nothing else."""

import itertools

import pytest

from kernelgrid.base.errors import UsageError
from kernelgrid.config import expected
from kernelgrid.config.expected_edit import edit
from support.scratch import REPOSITORY

NEW = expected.Entry(test="new::*", status="error", reason="new")
NEW_TEXT = '[[known]]\ntest = "new::*"\nstatus = "error"\nreason = "new"\n'
TOP = "# Top.\n\n"
FIRST = """\
# Above the first.
[[known]] # Beside the first.
test = "a::#*" # Beside a key.

# Between keys.
status = "failed"
reason = '''one
[[known]]
# two'''
"""
FIRST_COMMENTS = "# Above the first.\n# Beside the first.\n# Beside a key.\n# Between keys.\n"
SECOND = """\
# Above the second.
  [[ "known" ]]  # Beside the second.
  test   =   'b::*'
  status = "crashed"
  reason = "naïve"
"""
THIRD = '[[known]]\ntest = "c::*"\nstatus = "failed"\nreason = "why"\n'
END = "# The end.\n"
LISTED = f"{TOP}{FIRST}\n{SECOND}\n{THIRD}\n{END}"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "expected.toml"


def edited(path, text, replaced, added=()):
    path.write_bytes(text.encode())
    edit(path, replaced, added)
    return path.read_bytes().decode()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("replaced", "added", "wanted"),
    [
        ({0: []}, [], f"{TOP}{FIRST_COMMENTS}\n{SECOND}\n{THIRD}\n{END}"),
        ({2: []}, [], f"{TOP}{FIRST}\n{SECOND}\n{END}"),
        ({0: [NEW]}, [], LISTED.replace(FIRST, FIRST_COMMENTS + NEW_TEXT)),
        ({2: [NEW, NEW]}, [], LISTED.replace(THIRD, f"{NEW_TEXT}\n{NEW_TEXT}")),
        ({}, [NEW, NEW], f"{LISTED}\n{NEW_TEXT}\n{NEW_TEXT}"),
    ],
    ids=["remove first", "remove last", "narrow first", "narrow last", "add"],
)
def test_comments_stay_in_their_places(path, newline, replaced, added, wanted):
    text = edited(path, LISTED.replace("\n", newline), replaced, added)
    assert text == wanted.replace("\n", newline)


def test_a_removed_entry_does_not_hand_its_comment_to_the_next(path):
    text = edited(path, f"# Mended since.\n{THIRD}{NEW_TEXT}", {0: []})
    assert text == f"# Mended since.\n\n{NEW_TEXT}"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_no_mix_of_edits_loses_an_entry_or_a_comment(path, encoding):
    comments = [line[line.index("# ") :] for line in LISTED.splitlines() if line.endswith(".")]
    for changes in itertools.product([None, [], [NEW, NEW]], repeat=3):
        path.write_text(LISTED.rstrip(), encoding, newline="\r\n")
        old = expected.load(path)
        replaced = {index: new for index, new in enumerate(changes) if new is not None}
        edit(path, replaced, [NEW])
        kept = [entry for index, one in enumerate(old) for entry in replaced.get(index, [one])]
        assert expected.load(path) == [*kept, NEW]
        text = path.read_text("utf-8")
        assert [text.count(comment) for comment in comments] == [1] * len(comments)


def test_our_own_file_is_kept_byte_for_byte(path):
    text = (REPOSITORY / "ci/expected.toml").read_text("utf-8")
    assert edited(path, text, {}, [NEW]) == f"{text}\n{NEW_TEXT}"


def test_any_text_can_be_a_reason(path):
    entry = NEW.model_copy(update={"reason": "".join(map(chr, range(300))) + '\r\n"""\u2028'})
    edit(path, {}, [entry])
    assert expected.load(path) == [entry]


def test_a_reason_that_is_not_utf_8_leaves_the_file_alone(path):
    with pytest.raises(UsageError, match=r"reason = .* is not UTF-8"):
        edited(path, LISTED, {}, [NEW.model_copy(update={"reason": "caf\udce9"})])
    assert path.read_text("utf-8") == LISTED

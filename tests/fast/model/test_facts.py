"""What a test records about itself."""

import pytest

from kernelgrid.model import facts


@pytest.mark.parametrize(("unit", "kept"), [("ms", "ms"), (None, ""), (5, "5")])
def test_a_unit_is_kept_as_text_so_that_its_file_can_be_read(monkeypatch, unit, kept):
    monkeypatch.setattr(facts, "_current", facts.Notebook())
    facts.record_figure("latency", 2, unit=unit)
    assert facts.notebook().facts.figures == [facts.Figure("latency", 2.0, kept)]

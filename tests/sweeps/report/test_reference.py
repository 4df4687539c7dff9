from pathlib import Path

from regmodels.catalogue import SETTINGS
from sweeps.report.reference import reference_page


def test_the_reference_page_is_up_to_date():
    page = Path(__file__).parents[3] / "docs/methods.md"
    assert page.read_text(encoding="utf-8") == reference_page(), "run `make docs`"


def test_every_method_has_a_full_entry():
    methods = [s for s in SETTINGS.values() if s.has_off]
    assert [s.key for s in methods if not (s.formula and s.advice and s.source and s.search)] == []

"""Fills the HTML templates, which the report and the notebook view share."""

from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from sweeps.ledger.snapshot import Snapshot
from sweeps.records import wording
from sweeps.report import decision, explanations, kept_model, verdict
from sweeps.report.story import story
from sweeps.report.summary import score_rows, state_line


def render(template: str, sweep: Snapshot, **more: Any) -> str:
    """Fill a template. Every value is escaped unless the template says otherwise."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader("sweeps.report"), PackageLoader("sweeps", "backends")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        score=wording.score_text,
        value=wording.value_text,
        settings=wording.settings_text,
        axis=wording.axis_text,
        column=wording.column_text,
    )
    best = sweep.best
    told = story(sweep.header, sweep.status, best)
    return templates.get_template(template).render(
        sweep=sweep.portable,
        header=sweep.header,
        design=sweep.header.design,
        data=sweep.header.subject.data,
        words=sweep.description,
        conclusion=sweep.conclusion,
        opening=told.opening if told else "",
        advice=told.advice if told else [],
        best=best,
        state=state_line(sweep),
        scores=score_rows(sweep, best) if best else [],
        verdict=verdict,
        decision=decision,
        explanations=explanations,
        kept_model=kept_model,
        **more,
    )


def render_verdict(sweep: Snapshot) -> str:
    return render("notebook.html", sweep)

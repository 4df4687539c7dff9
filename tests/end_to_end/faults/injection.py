"""Makes the workers of a local sweep misbehave."""

import os

FAULT = """\
import os, sys, time

if "fork_server.py serve" in " ".join(sys.orig_argv):
    from sweeps.backends.networks import worker

    def fit(data, recipes, *rest, real=worker.fit_together):
        fits = real(data, recipes, *rest)
        for dropout in (recipe.params["dropout"] for recipe, _ in recipes):
            {}
        return fits

    worker.fit_together = fit
"""


def with_fault(folder, statement):
    """An environment in which workers run `statement` after training each recipe."""
    (folder / "fault").mkdir()
    (folder / "fault/sitecustomize.py").write_text(FAULT.format(statement))
    paths = filter(None, [str(folder / "fault"), os.environ.get("PYTHONPATH")])
    return {"PYTHONPATH": os.pathsep.join(paths)}


def slowed(folder):
    """An environment in which a small sweep lasts long enough to be interrupted."""
    return with_fault(folder, "time.sleep(0.4)")

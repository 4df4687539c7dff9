"""MLflow's server as `regsweep ui` runs it: its own application, with the assistant's panel closed.

On a local server, MLflow's page opens that panel by itself, over a third of the window. The server
has no setting for this, and the page looks only at the browser's storage. MLflow imports this
module as a plugin.
"""

from pathlib import Path
from typing import Any

_CLOSE_THE_PANEL = """<script>
localStorage.setItem("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true");
localStorage.setItem("mlflow.assistant.panelOpen_v1", "false");
</script>"""


def offer_application(folder: Path) -> str:
    """Offer the plugin to an MLflow that imports from `folder`, and return its `--app-name`."""
    package = folder / "regsweep_pages-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: regsweep_pages\nVersion: 1\n")
    (package / "entry_points.txt").write_text(f"[mlflow.app]\nregsweep = {__name__}:application\n")
    return "regsweep"


def application() -> Any:
    from mlflow.server import app as flask_app
    from mlflow.server.fastapi_app import app

    def first_page() -> str:
        page = Path(flask_app.static_folder, "index.html").read_text(encoding="utf-8")
        return page.replace("</head>", f"{_CLOSE_THE_PANEL}</head>")

    flask_app.view_functions["serve"] = first_page
    return app

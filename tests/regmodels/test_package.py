"""What importing the package loads and offers."""

import subprocess
import sys
from pathlib import Path

import pytest

import regmodels


def loaded_by(code):
    command = [sys.executable, "-c", f"import sys; {code}; print(*sys.modules)"]
    root = Path(regmodels.__file__).parents[1]
    return set(subprocess.check_output(command, text=True, cwd=root).split())


def test_importing_the_package_loads_no_torch():
    assert not {"torch", "numpy"} & loaded_by("import regmodels")


def test_its_public_names_load_none_of_the_service():
    loaded = loaded_by("from regmodels import *")
    assert "torch" in loaded
    assert not {"sweeps", "ray", "optuna", "mlflow", "pydantic", "pandas"} & loaded


def test_dir_lists_the_public_names_and_others_are_errors():
    assert set(regmodels.__all__) <= set(dir(regmodels))
    with pytest.raises(AttributeError, match="no attribute 'fits'"):
        _ = regmodels.fits


def test_the_imports_of_models_that_were_exported_earlier_still_work():
    assert "regmodels.ensemble" in loaded_by(
        "from regmodels import UserModel; from regmodels.architecture import Architecture; "
        "from regmodels.ensemble import Model, restore"
    )

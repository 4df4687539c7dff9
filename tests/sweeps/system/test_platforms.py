import importlib.metadata
import platform

import pytest
from packaging.requirements import Requirement

import sweeps

NEEDS = {need.name: need for need in map(Requirement, importlib.metadata.requires("regsweep"))}


@pytest.mark.parametrize(
    ("system", "machine", "part"), [("Windows", "AMD64", "WSL"), ("Darwin", "x86_64", "Intel Macs")]
)
def test_another_platform_gets_one_message(monkeypatch, tmp_path, system, machine, part):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    with pytest.raises(sweeps.BadInput, match=f"runs on Linux.*{part}"):
        sweeps.run("wine", tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["torch", "ray", "numba", "llvmlite"])
def test_an_intel_mac_is_not_asked_for_libraries_that_it_cannot_have(name):
    def is_needed(system, machine):
        return NEEDS[name].marker.evaluate({"sys_platform": system, "platform_machine": machine})

    assert is_needed("linux", "x86_64") and is_needed("darwin", "arm64")
    assert not is_needed("darwin", "x86_64")


def test_sqlalchemy_must_be_one_that_decodes_a_path():
    assert "2.0.44" not in NEEDS["sqlalchemy"].specifier

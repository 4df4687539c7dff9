"""What pip is given on a cluster's nodes, and what is refused before anything starts."""

import io
import json
import os
import subprocess
import sys
import zipfile

import pytest
import torch

from sweeps import BadInput
from sweeps.executors.ray_tune import existing
from sweeps.spec.request import read_request
from sweeps.usercode import local_packages
from sweeps.usercode.requirements import requirements_of
from tests.wheels import write_wheel

KEEP = ["--no-binary torch,ray", "torch", "ray"]


@pytest.fixture
def request_with(tmp_path):
    def write(text, *sets):
        (tmp_path / "requirements.txt").write_text(text)
        (tmp_path / "s.yaml").write_text("command: python train.py {x}\nparams: {x: 1}")
        return read_request(tmp_path / "s.yaml", sets=sets)

    return write


def test_what_each_node_has_is_left_out(tmp_path, request_with):
    (tmp_path / "more.txt").write_text("\ufefftransformers>=4\r\n-r requirements.txt\r\n")
    text = (
        "Torch==2.1\nray[tune]\ntorchvision  # images\n-r more.txt\n-e .\n.[dev]\ntriton==2.1\n"
        "nvidia-cudnn-cu12==8.9\nnvidia-ml-py\nhttps://x.test/torch-2.1%2Bcpu-py3-none-any.whl\n"
        "-e git+https://x.test/regsweep@main#egg=regsweep\ntorch @ https://x.test/t.zip\n"
    )
    lines = requirements_of(request_with(text)).lines
    assert lines == ["torchvision", "transformers>=4", "nvidia-ml-py", *KEEP]
    assert requirements_of(request_with(text, "requirements=[timm]")).lines == ["timm", *KEEP]
    assert not requirements_of(request_with(text, "requirements=[]")).lines
    assert not requirements_of(request_with("--pre\ntorch")).lines


@pytest.mark.parametrize(
    "line",
    [
        "timm[extra]>=1,<2 ; python_version >= '3.11'",
        "timm==1.0 --hash=sha256:abc",
        "timm @ git+https://x.test/timm@v1",
        "git+ssh://git@x.test/timm.git",
        "/on/each/node/timm-1-py3-none-any.whl",
        "${WHEELS}/timm-1-py3-none-any.whl",
        "--find-links /on/each/node",
        "--extra-index-url https://x.test/simple",
        "--constraint https://x.test/pins.txt",
    ],
)
def test_a_line_that_needs_nothing_of_this_machine_stays_as_it_is(request_with, line):
    requirements = requirements_of(request_with(f"{line}\nother"))
    assert requirements.lines == [line, "other", *KEEP] and not requirements.files


def test_pip_finds_the_local_files_elsewhere_and_keeps_torch(tmp_path, request_with):
    links = tmp_path / "my links"
    write_wheel(links, "torch", 99)
    write_wheel(links, "seeing", 1, f"torch=={torch.__version__.partition('+')[0]}")
    write_wheel(links, "seeing", 2, "torch==99")
    write_wheel(links, "helper", 3)
    write_wheel(links, "helper", 4)
    own = write_wheel(tmp_path, "own", 5, "seeing")
    (tmp_path / "pins.txt").write_text("helper==3\ntorch==99\nunwanted==1\n")
    text = f"--no-index -f 'my links'\n-cpins.txt\n./{own.name} ; os_name == 'posix'\nhelper"
    requirements = requirements_of(request_with(text))

    node = tmp_path / "node"
    requirements.write_files(node)
    (node / "lines.txt").write_text("\n".join(requirements.lines))
    links.rename(tmp_path / "out of reach")
    own.unlink()
    flags = ["--dry-run", "--quiet", "--report=-", "--disable-pip-version-check"]
    done = subprocess.run(
        [sys.executable, "-m", "pip", "install", *flags, "-r", node / "lines.txt"],
        env={"RAY_RUNTIME_ENV_CREATE_WORKING_DIR": str(node), "PIP_CONFIG_FILE": os.devnull},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    chosen = [package["metadata"] for package in json.loads(done.stdout)["install"]]
    versions = {package["name"]: package["version"] for package in chosen}
    assert versions == {"own": "5", "helper": "3", "seeing": "1"}


@pytest.mark.parametrize("line", ["-e ./pkg[more]", "-e pkg[more]", "own[more] @ file:pkg"])
def test_a_package_travels_without_its_private_files_and_anew_after_an_edit(
    tmp_path, request_with, line
):
    package = tmp_path / "pkg"
    package.mkdir()
    for name in ("pyproject.toml", "own.py", ".env", "credentials.json", "notes.log"):
        (package / name).write_text("")
    (tmp_path / ".gitignore").write_text("*.log")
    first = requirements_of(request_with(line))
    (content,) = first.files.values()
    names = zipfile.ZipFile(io.BytesIO(content)).namelist()
    assert names == ["source/own.py", "source/pyproject.toml"]
    assert first.lines[0].endswith("/source.zip[more]")

    os.utime(package / "own.py", (1e9, 1e9))
    assert requirements_of(request_with(line)).lines == first.lines
    (package / "own.py").write_text("EDITED = True")
    assert requirements_of(request_with(line)).lines != first.lines


@pytest.mark.parametrize(
    ("line", "part"),
    [
        ("-c absent.txt", "absent.txt cannot be read"),
        ("-e ./absent", "'./absent' is not in"),
        ("absent-1-py3-none-any.whl", "is not in"),
        ("./empty", "no pyproject.toml"),
        ("--find-links=empty", "holds no wheel"),
        ("-f large", "Put it on each node"),
        ("-i ./empty", "an index cannot travel"),
        ("-r https://x.test/more.txt", "Put the file in the project"),
        ("-f", "lacks a value"),
        ("timm=1.0", "is not a requirement"),
    ],
)
def test_a_line_that_could_not_work_is_refused(tmp_path, request_with, monkeypatch, line, part):
    (tmp_path / "empty").mkdir()
    write_wheel(tmp_path / "large", "large", 1)
    monkeypatch.setattr(local_packages, "MOST_BYTES", 100)
    with pytest.raises(BadInput, match=f"^requirements: .*{part}"):
        requirements_of(request_with(line))


@pytest.mark.parametrize("owner", ["this Ray job", "called ray.init"])
def test_an_environment_that_is_settled_must_have_the_requirements(
    request_with, monkeypatch, owner
):
    monkeypatch.setattr(existing, "_is_connected", lambda: False)
    request = request_with("numpy>=2\nabsent\npandas<1\nelsewhere ; os_name == 'nt'")
    assert "absent" in existing.requirements_to_install(request).lines

    if "job" in owner:
        monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", '{"runtime_env": {}}')
    else:
        monkeypatch.setattr(existing, "_is_connected", lambda: True)
    with pytest.raises(BadInput, match=f"requirements: absent, pandas<1 cannot .*{owner}"):
        existing.requirements_to_install(request)
    assert existing.requirements_to_install(request_with("numpy>=2\ntorch==1")) is None

"""This module reads a cluster.yaml, and finds the mistakes that Ray's own schema lets through."""

import contextlib
import copy
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jsonschema

from sweeps.cluster.kit import MOUNT
from sweeps.cluster.providers import PROVIDERS
from sweeps.cluster.providers.base import Provider
from sweeps.errors import BadInput, suggestion
from sweeps.spec.yaml_text import parse_yaml
from sweeps.system.ray_internals import validated_cluster_config


@dataclass(frozen=True)
class ClusterFile:
    path: Path
    provider: Provider

    @classmethod
    def read(cls, path: Path) -> "ClusterFile":
        """Read and check the file offline. Raise BadInput with all of its mistakes."""
        try:
            written = parse_yaml(path.read_bytes(), str(path))
        except OSError as error:
            raise BadInput(f"{path}: {error.strerror}. Give the path of a cluster.yaml.") from None
        if not isinstance(written, dict) or not isinstance(written.get("provider"), dict):
            raise BadInput(f"{path}: a cluster's file is a map of keys, with a `provider`.")
        kind = PROVIDERS.get(str(written["provider"].get("type")))
        if kind is None:
            raise BadInput(
                f"{path}: provider.type must be aws, or local for machines that you have. Start "
                "other clusters with their own tools, and use --address."
            )
        if mistakes := [*_key_mistakes(written["provider"], kind)]:
            raise _refusal(path, mistakes)
        try:
            with contextlib.redirect_stdout(None):
                filled = validated_cluster_config(copy.deepcopy(written))
        except jsonschema.ValidationError as error:
            key = ".".join(map(str, error.absolute_path)) or "the top level"
            raise BadInput(f"{path}: {key}: {error.message:.300}.") from None
        except Exception as error:  # Ray's checks raise errors of many kinds.
            raise BadInput(f"{path}: Ray refuses it: {error!r:.300}") from None
        file = cls(path, kind(written, filled))
        if mistakes := [*file.provider.mistakes(), *file._start_mistakes()]:
            raise _refusal(path, mistakes)
        return file

    @property
    def name(self) -> str:
        return self.provider.filled["cluster_name"]

    def _start_mistakes(self) -> Iterator[str]:
        written = self.provider.written
        filled = self.provider.filled
        if filled.get("auth_mode", "token") != "token":
            yield "auth_mode: set it to token, or whoever reaches the head can run code there."
        if "setup_commands" not in written:
            yield "setup_commands: missing, so Ray would install a nightly build of itself."
        elif not filled.get("docker") and MOUNT not in str(written["setup_commands"]):
            yield f"setup_commands: nothing installs {MOUNT}, where `up` puts this project."
        head = " ".join(filled["head_start_ray_commands"])
        if re.search(r"host[= ]+(?!127\.0\.0\.1|localhost)", head):
            yield "head_start_ray_commands: a server listens beyond loopback. Use 127.0.0.1."
        if "--autoscaling-config" not in head:
            yield "head_start_ray_commands: without --autoscaling-config, no worker ever starts."


def _key_mistakes(given: dict[str, object], kind: type[Provider]) -> Iterator[str]:
    for key in given:
        if key not in kind.keys:
            yield f"provider.{key}: unknown key.{suggestion(str(key), kind.keys)}"
    for key, type_ in kind.required.items():
        if not isinstance(given.get(key), type_):
            yield f"provider.{key}: give {'a list' if type_ is list else 'one value'}."


def _refusal(path: Path, mistakes: list[str]) -> BadInput:
    return BadInput(f"{path}:" + "".join(f"\n  {mistake}" for mistake in mistakes))

"""This module reads a cluster.yaml, and finds the mistakes that Ray's own schema lets through."""

import copy
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import botocore.session
import jsonschema
from botocore.validate import ParamValidator

from sweeps.cluster.kit import MOUNT
from sweeps.errors import BadInput, listing, suggestion
from sweeps.records.wording import counted
from sweeps.spec.yaml_text import parse_yaml
from sweeps.system.ray_internals import validated_cluster_config

_PROVIDER_KEYS = (
    "type",
    "region",
    "availability_zone",
    "cache_stopped_nodes",
    "security_group",
    "use_internal_ips",
    "aws_credentials",
    "cloudwatch",
)
_IMAGES = "/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-22.04"


@dataclass(frozen=True)
class ClusterFile:
    path: Path
    written: dict[str, Any]
    filled: dict[str, Any]  # with Ray's defaults

    @classmethod
    def read(cls, path: Path) -> "ClusterFile":
        """Read and check the file offline. Raise BadInput with all of its mistakes."""
        try:
            written = parse_yaml(path.read_bytes(), str(path))
        except OSError as error:
            raise BadInput(f"{path}: {error.strerror}. Give the path of a cluster.yaml.") from None
        if not isinstance(written, dict) or not isinstance(written.get("provider"), dict):
            raise BadInput(f"{path}: a cluster's file is a map of keys, with a `provider`.")
        if written["provider"].get("type") != "aws":
            raise BadInput(
                f"{path}: provider.type must be aws. Start other clusters with their own tools, "
                "and use --address."
            )
        try:
            filled = validated_cluster_config(copy.deepcopy(written))
        except jsonschema.ValidationError as error:
            key = ".".join(map(str, error.absolute_path)) or "the top level"
            raise BadInput(f"{path}: {key}: {error.message:.300}.") from None
        except (ValueError, KeyError, TypeError, AttributeError, AssertionError) as error:
            raise BadInput(f"{path}: Ray refuses it: {error!r:.300}") from None
        file = cls(path, written, filled)
        if mistakes := [
            *file._provider_mistakes(),
            *file._node_mistakes(),
            *file._start_mistakes(),
        ]:
            raise BadInput(f"{path}:" + "".join(f"\n  {mistake}" for mistake in mistakes))
        return file

    @property
    def name(self) -> str:
        return self.filled["cluster_name"]

    @property
    def _node_types(self) -> dict[str, Any]:
        return self.filled["available_node_types"]

    def machines(self) -> list[str]:
        """Describe the machines that the cluster starts, with one line for each node type."""
        lines = [f"{self.name}, in {self.filled['provider']['region']}:"]
        for name, kind in self._node_types.items():
            node = kind["node_config"]
            what = f"{'spot' if _is_spot(node) else 'on-demand'} {node.get('InstanceType')}"
            if name == self.filled["head_node_type"]:
                lines.append(f"  1 {what} as the head, until `regsweep cluster down`")
            else:
                most = min(kind["max_workers"], self.filled["max_workers"])
                idle = counted(self.filled["idle_timeout_minutes"], "idle minute")
                least = kind.get("min_workers", 0)
                lines.append(f"  {least} to {most} {what} as workers, each ended after {idle}")
        return lines

    def blanks(self) -> list[str]:
        """List what the user must still fill in before the cluster can start."""
        images = {
            name: str(kind["node_config"].get("ImageId")) for name, kind in self._node_types.items()
        }
        blank = [name for name, id_ in images.items() if not re.match("ami-|resolve:ssm:", id_)]
        if not blank:
            return []
        return [
            f"ImageId of {listing(blank)}: an Ubuntu image with NVIDIA's driver, such as that from "
            f"`aws ssm get-parameter --region {self.filled['provider']['region']} "
            f"--name {_IMAGES}/latest/ami-id`"
        ]

    def _provider_mistakes(self) -> Iterator[str]:
        provider = self.written["provider"]
        for key in provider:
            if key not in _PROVIDER_KEYS:
                yield f"provider.{key}: unknown key.{suggestion(str(key), _PROVIDER_KEYS)}"
        regions = botocore.session.Session().get_available_regions("ec2")
        if not re.fullmatch(r"[a-z]{2}(-[a-z]+)+-\d", region := str(provider.get("region"))):
            yield f"provider.region: {region!r} is not a region.{suggestion(region, regions)}"
        zones = filter(None, map(str.strip, provider.get("availability_zone", "").split(",")))
        if strays := [zone for zone in zones if not zone.startswith(region)]:
            yield f"provider.availability_zone: {listing(strays)} is not in {region}."
        if provider.get("cache_stopped_nodes") is not False:
            yield "provider.cache_stopped_nodes: set it to false, or disks cost money after `down`."
        if self.filled.get("auth_mode", "token") != "token":
            yield "auth_mode: set it to token, or whoever reaches the head can run code there."

    def _node_mistakes(self) -> Iterator[str]:
        call = botocore.session.Session().get_service_model("ec2").operation_model("RunInstances")
        known = call.input_shape.members
        for name, kind in self._node_types.items():
            at, node = f"available_node_types.{name}.node_config", kind["node_config"]
            for key in node.keys() - {*known, "SubnetIds"}:
                yield f"{at}.{key}: unknown key.{suggestion(str(key), known)}"
            given = {key: node[key] for key in node if key in known} | {
                "MinCount": 1,
                "MaxCount": 1,
            }
            if (report := ParamValidator().validate(given, call.input_shape)).has_errors():
                yield f"{at}: {' '.join(report.generate_report().split()):.300}"
            types, type_ = known["InstanceType"].enum, str(node.get("InstanceType"))
            if type_ not in types and "LaunchTemplate" not in node:
                yield f"{at}.InstanceType: {type_!r} is unknown to boto3.{suggestion(type_, types)}"
            if name == self.filled["head_node_type"]:
                if _is_spot(node):
                    yield f"{at}: the head holds the ledger, and must not be a spot instance."
            elif not min(kind["max_workers"], self.filled["max_workers"]):
                yield f"available_node_types.{name}.max_workers: at 0, no worker ever starts."

    def _start_mistakes(self) -> Iterator[str]:
        if "setup_commands" not in self.written:
            yield "setup_commands: missing, so Ray would install a nightly build of itself."
        elif not self.filled.get("docker") and MOUNT not in str(self.written["setup_commands"]):
            yield f"setup_commands: nothing installs {MOUNT}, where `up` puts this project."
        head = " ".join(self.filled["head_start_ray_commands"])
        if re.search(r"host[= ]+(?!127\.0\.0\.1|localhost)", head):
            yield "head_start_ray_commands: a server listens beyond loopback. Use 127.0.0.1."
        if "--autoscaling-config" not in head:
            yield "head_start_ray_commands: without --autoscaling-config, no worker ever starts."


def _is_spot(node: dict[str, Any]) -> bool:
    market = node.get("InstanceMarketOptions")
    return isinstance(market, dict) and market.get("MarketType") == "spot"

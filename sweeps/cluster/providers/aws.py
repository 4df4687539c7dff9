"""This provider starts machines on AWS for the cluster, and ends them with it."""

import contextlib
import copy
import re
from collections.abc import Iterator
from typing import Any

import boto3
import botocore.session
from botocore.validate import ParamValidator
from ray.autoscaler import sdk
from ray.autoscaler.tags import NODE_KIND_HEAD, TAG_RAY_CLUSTER_NAME, TAG_RAY_NODE_KIND

from sweeps.cluster.providers.base import Provider
from sweeps.cluster.ssh import Ssh
from sweeps.errors import listing, suggestion
from sweeps.records.wording import counted

_IMAGES = "/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-22.04"


class Aws(Provider):
    keys = (
        "type",
        "region",
        "availability_zone",
        "cache_stopped_nodes",
        "security_group",
        "use_internal_ips",
        "aws_credentials",
        "cloudwatch",
    )
    required = {"region": str}
    is_rented = True

    @property
    def _node_types(self) -> dict[str, Any]:
        return self.filled["available_node_types"]

    def machines(self) -> list[str]:
        lines = [f"{self.filled['cluster_name']}, in {self.filled['provider']['region']}:"]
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

    def needs(self) -> list[str]:
        return [
            "AWS credentials that may manage EC2 and create an IAM role; see docs/cluster.md",
            "a quota for these instances in that region",
        ]

    def head(self) -> Ssh | None:
        address = self.head_address()
        if address is None:
            return None
        with contextlib.redirect_stdout(None):
            return Ssh(address, sdk.bootstrap_config(copy.deepcopy(self.written))["auth"])

    def head_address(self) -> str | None:
        """Return the head's IP address, or None if the cluster is not up. This creates nothing."""
        provider = self.filled["provider"]
        filters = [
            {"Name": "instance-state-name", "Values": ["pending", "running"]},
            {"Name": f"tag:{TAG_RAY_CLUSTER_NAME}", "Values": [self.filled["cluster_name"]]},
            {"Name": f"tag:{TAG_RAY_NODE_KIND}", "Values": [NODE_KIND_HEAD]},
        ]
        ec2 = boto3.resource("ec2", provider["region"], **provider.get("aws_credentials") or {})
        head = next(iter(ec2.instances.filter(Filters=filters)), None)
        if head is None:
            return None
        is_internal = provider.get("use_internal_ips")
        return head.private_ip_address if is_internal else head.public_ip_address

    def standing_workers(self) -> list[str]:
        return []

    def end(self) -> list[str]:
        sdk.teardown_cluster(copy.deepcopy(self.written))
        return []

    def mistakes(self) -> Iterator[str]:
        provider = self.written["provider"]
        regions = botocore.session.Session().get_available_regions("ec2")
        region = str(provider.get("region"))
        if not re.fullmatch(r"[a-z]{2}(-[a-z]+)+-\d", region):
            yield f"provider.region: {region!r} is not a region.{suggestion(region, regions)}"
        zones = filter(None, map(str.strip, provider.get("availability_zone", "").split(",")))
        if strays := [zone for zone in zones if not zone.startswith(region)]:
            yield f"provider.availability_zone: {listing(strays)} is not in {region}."
        if provider.get("cache_stopped_nodes") is not False:
            yield "provider.cache_stopped_nodes: set it to false, or disks cost money after `down`."
        yield from self._node_mistakes()

    def _node_mistakes(self) -> Iterator[str]:
        call = botocore.session.Session().get_service_model("ec2").operation_model("RunInstances")
        known = call.input_shape.members
        for name, kind in self._node_types.items():
            at = f"available_node_types.{name}.node_config"
            node = kind["node_config"]
            for key in node.keys() - {*known, "SubnetIds"}:
                yield f"{at}.{key}: unknown key.{suggestion(str(key), known)}"
            given = {key: node[key] for key in node if key in known}
            given |= {"MinCount": 1, "MaxCount": 1}
            report = ParamValidator().validate(given, call.input_shape)
            if report.has_errors():
                yield f"{at}: {' '.join(report.generate_report().split()):.300}"
            types = known["InstanceType"].enum
            type_ = str(node.get("InstanceType"))
            if type_ not in types and "LaunchTemplate" not in node:
                yield f"{at}.InstanceType: {type_!r} is unknown to boto3.{suggestion(type_, types)}"
            if name == self.filled["head_node_type"]:
                if _is_spot(node):
                    yield f"{at}: the head holds the ledger, and must not be a spot instance."
            elif not min(kind["max_workers"], self.filled["max_workers"]):
                yield f"available_node_types.{name}.max_workers: at 0, no worker ever starts."


def _is_spot(node: dict[str, Any]) -> bool:
    market = node.get("InstanceMarketOptions")
    return isinstance(market, dict) and market.get("MarketType") == "spot"

"""Where a cluster's machines come from. Each `provider.type` of a cluster.yaml has one file."""

from sweeps.cluster.providers.aws import Aws
from sweeps.cluster.providers.base import Provider
from sweeps.cluster.providers.hosts import Hosts

PROVIDERS: dict[str, type[Provider]] = {"aws": Aws, "local": Hosts}

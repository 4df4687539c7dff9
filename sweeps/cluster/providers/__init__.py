"""A provider supplies a cluster's machines. Each `provider.type` has one file here."""

from sweeps.cluster.providers.aws import Aws
from sweeps.cluster.providers.base import Provider
from sweeps.cluster.providers.hosts import Hosts

PROVIDERS: dict[str, type[Provider]] = {"aws": Aws, "local": Hosts}

"""This provider reaches machines that exist already, over SSH. Ray calls it `local`."""

from collections.abc import Iterator
from pathlib import Path

from sweeps.cluster.providers.base import Provider
from sweeps.cluster.ssh import Ssh
from sweeps.errors import BadInput, listing


class Hosts(Provider):
    keys = ("type", "head_ip", "external_head_ip", "worker_ips")
    required = {"head_ip": str, "worker_ips": list}
    is_rented = False
    # Ray's newer autoscaler counts the head among the workers, and so never starts the last host.
    launcher_variables = {"RAY_UP_enable_autoscaler_v2": "0"}

    def mistakes(self) -> Iterator[str]:
        hosts = [self.written["provider"]["head_ip"], *self.standing_workers()]
        if repeated := sorted({host for host in hosts if hosts.count(host) > 1}):
            yield f"provider.worker_ips: {listing(repeated)} is named twice. The head trains too."
        if not self.filled["auth"].get("ssh_user"):
            yield "auth.ssh_user: missing. Give the account that runs the sweeps on the hosts."
        if not self.filled["auth"].get("ssh_private_key"):
            yield "auth.ssh_private_key: missing. The head needs it to reach the workers."

    def machines(self) -> list[str]:
        return [
            f"{self.filled['cluster_name']}, on machines that you have:",
            f"  {self.written['provider']['head_ip']} as the head, which keeps the sweeps",
            *(f"  {host} as a worker" for host in self.standing_workers()),
        ]

    def blanks(self) -> list[str]:
        auth = self.filled["auth"]
        named = {f"provider.{key}": value for key, value in self.written["provider"].items()}
        named["auth.ssh_user"] = auth["ssh_user"]
        blanks = [key for key, value in named.items() if "YOUR_" in str(value)]
        key_file = auth["ssh_private_key"]
        if not Path(key_file).expanduser().is_file():
            blanks.append(f"auth.ssh_private_key, since there is no file {key_file}")
        return blanks

    def needs(self) -> list[str]:
        return ["on each host: that key among the account's authorized keys, rsync, and pip"]

    def head(self) -> Ssh:
        provider = self.written["provider"]
        return Ssh(provider.get("external_head_ip", provider["head_ip"]), self.filled["auth"])

    def standing_workers(self) -> list[str]:
        return self.written["provider"]["worker_ips"]

    def end(self) -> list[str]:
        """Stop Ray on each host. Ray's own teardown reaches no worker, and no other's head."""
        # The head goes first, or it would start the workers again.
        head = self.head()
        head.run("ray stop")
        warnings = []
        for worker in self.standing_workers():
            try:
                head.onward_to(worker).run("ray stop")
            except BadInput as error:
                warnings.append(f"{error} Its Ray ends by itself without a head.")
        return warnings

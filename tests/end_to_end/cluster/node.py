"""A worker node on loopback, which `ray start --address` refuses: python node.py GCS CPUS GPUS."""

import sys

from ray._private.node import Node
from ray._private.parameter import RayParams

address, cpus, gpus = sys.argv[1:]
settings = RayParams(
    gcs_address=address,
    node_ip_address="127.0.0.1",
    num_cpus=int(cpus),
    num_gpus=int(gpus),
    object_store_memory=100 << 20,
    dashboard_agent_listen_port=0,
)
print(Node(settings, head=False).node_id, flush=True)
sys.stdin.read()

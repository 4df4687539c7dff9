"""A local Ray worker imports this module first, and so makes its other imports cheaper."""

from sweeps.system.environment import collect_rarely

collect_rarely()

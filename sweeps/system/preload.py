"""The process that local workers are forked from imports this module, for their sake."""

from sweeps.system.environment import collect_rarely

collect_rarely()

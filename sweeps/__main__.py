"""`python -m sweeps` is `regsweep`, also where only the packages were shipped."""

from sweeps.cli.main import main

main()

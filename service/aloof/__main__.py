"""`python -m aloof`."""

from aloof.cli import main

main()

"""`python -m geodet.cli`, for where the `geodet` script is not on the path."""

from . import main

main()

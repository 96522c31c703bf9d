"""The reports of a suite: for the terminal and a pull request, for scripts and CI systems, and as a site."""

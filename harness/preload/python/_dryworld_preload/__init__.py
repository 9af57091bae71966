"""Imports an agent's installed packages once, and forks for each life of the agent.

dryworld carries these files and writes them to a temporary folder. They need only the standard
library, of Python 3.11 or later on Linux.
"""

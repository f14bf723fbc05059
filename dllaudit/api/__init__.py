"""The Python API: paths in, outcomes out. The command line is a thin layer over it.

Each function imports what it needs when it is called, as imports are most of a short run's time.
"""

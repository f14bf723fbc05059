"""The one model of headers: which functions, variables and classes they declare."""

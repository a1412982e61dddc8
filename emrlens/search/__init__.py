"""What users ask of a store. The command line and the Python API both call these.

events   the events that match a query, with their neighbours
errors   errors in groups, ranked
status   what is stored
"""

"""What users ask of a store. The command line and the Python API both call these.

questions   a query and a time range
events      the events that match, with their neighbours
following   the matches that later commits add
pipelines   a query's pipes, with `statistics` for those that count
errors      errors in groups, ranked
patterns    the messages behind the events
frequency   events in each interval
fields      the fields present, with their values
usage       requests and bytes, and `databases` to export them to
unbilled    the lines of access logs that `usage` leaves out
status      what is stored
excerpts    a part of one log
tables, highlights, exports    what results share
"""

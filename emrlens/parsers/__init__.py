"""Pure functions from paths to origins and from bytes to events.

origins      path -> origin and stream; `clues` reads what a log says of itself
file_names   which names may be rotations of one another
line_kinds   what part a line can play in a record, remembered in a `shape_memory`
secret_ties  which lines stay together because a secret may span them
boundaries   line kinds -> the lines that start a record
wrappers     the lines inside Airflow's, Docker's and other wrappers
records      bytes -> records
events       records -> events, through:
  secrets      masking
  headers      where the fields of each `layouts` header lie, with `group_spans` for a user's layout
  header_values   the times, levels and hosts that they state
  wrapped_events  what a wrapped record takes from its wrappers
  times        time stamps -> UTC, with `zone_names`
  traces       exceptions and fingerprints, with `masks` for messages
  history      job history, event logs and settings, as typed fields
  noise        the harmless lines
  access       requests, as typed fields
patterns     masks -> patterns
"""

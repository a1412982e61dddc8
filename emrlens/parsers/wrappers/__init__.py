"""Logs inside other logs: the prefixes and records that schedulers, container runtimes and shippers put around lines.

The wrappers are data:
  airflow      Airflow's task logs, and Livy's log
  containers   Docker, CRI, kubectl and Compose
  cloudwatch   CloudWatch's exports
  shippers     Fluent Bit, Fluentd, Vector, the journal and syslog
  parts        what a wrapper is made of
  known        all of them, in the order in which they are tried

The rest takes them off:
  payloads     which wrapper a line has, and where the line inside it is
  layers       lines -> the lines inside them, one wrapper at a time
  escapes      payloads without their wrappers' escapes
  splits       the parts of a split line, joined
  indents      the indents that a wrapper stripped from traces
  grouping     which wrapped lines make up a record
  secret_gaps  the lines of a secret that other writers came between
  inner        records -> their inner texts
  masking      the secrets of an inner text, masked in the file's own lines
"""

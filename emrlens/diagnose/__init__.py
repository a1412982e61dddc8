"""Runs, their outcomes and their causes, from events alone.

why            the entry, which can wait for logs
report         a target's runs, examined as far as is asked
targets        what a path, URL or id stands for
sayings        what an event says, without its wrapper or its JSON
evidence       logs and their telling lines; on_demand ingests only those that are asked for
signals        the lines that give a run its structure
discovery      logs -> `subjects`, the runs to examine, through:
  sorting        whose each log is, by its path; loose_files, by its lines
  opening        what a step started, with its `hive` session; `steps` names it
  standalone     `applications` that are runs of their own
  bootstrap      the set-up of nodes
attempts       what became of each attempt at a task
containers     and of each container
outcomes       how a process ended

root_cause     from a failed run down to one line, through:
  task_causes    a job's failed attempts; spark_causes, a driver's
  endings        the last words of a process
  statements     the row of a trace that says why, with `frames` for whose code it is
  findings       the lines that may say why, and which of several is best
  executors      why Spark's executors died
  nodes          what the node's own logs add
  explanation    the meaning, fix and confidence, from the `catalogue`
survived       the trouble that a run came through, and `unstarted_nodes` that its cluster did

live           only what a commit has touched, for alerts
emr_api        what the API adds
model          Run and Cause
views          tree, timeline, differences and recurrence, for a target
"""

"""A real Hadoop cluster on one machine, and failures to record on it. See docs/lab.md."""

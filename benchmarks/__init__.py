"""The speed and size targets. Each suite is a module with `measure(bench)`, which yields rows."""

"""Deriving stored events again from their text, by today's rules.

due      whether a store needs it
run      which logs are derived again, in which tasks, and committing each
task     one task: stored events become lines again, and go through the map
lines    stored events as the lines of their logs
earlier  what an event keeps of the one that it replaces
"""

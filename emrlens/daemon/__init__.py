"""The daemon, which wires followers, rules and couriers together.

run          starting, reloading and stopping
workers      the threads that run the rules and keep the store in shape
clock_watcher  the thread that notices stamps in another zone
pages        the process that serves the web pages
condition    how it is doing, as `status` reads it
monitoring   the same over HTTP: health, and metrics for Prometheus
"""

"""Logs in HDFS.

files          listing and fetching, whichever protocol a URL names
cluster        a URL's cluster, and the clients that reach it
configuration  Hadoop's own settings on this machine
client         what the two clients have in common, and what their failures mean to the user
native         the client for hdfs://
web            the client for webhdfs:// and swebhdfs://
"""

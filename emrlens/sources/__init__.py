"""Listing logs and reading their bytes.

files    what every source yields: LogFile, or a Problem in its place
disk     files, folders, globs and stdin
codecs   decompression
text     a file's bytes as blocks of whole lines, or the reason that it is no text
"""

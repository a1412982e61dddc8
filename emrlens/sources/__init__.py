"""Listing logs and reading their bytes.

files          what every source yields: LogFile, or a Problem in its place
listing        what users name, as files
selection      --since, --include and --exclude
disk           files, folders, globs and stdin
aws, s3        clients and their failures; listing and fetching objects
hdfs/          listing and fetching files in HDFS
remote         fetching many files of either kind at once
notifications  what S3 announces through SQS
watching       what the operating system says has changed
held           a file whose bytes are in hand
bundles/       files that hold several logs: archives, and what YARN aggregates
cursor         reading fields from a stream of blocks
inflating      one zlib stream within a file
codecs         decompression, with spark_codecs for the framings of Spark's event logs, and lzo
avro_history   binary job history as JSON lines
text           a file's bytes as blocks of whole lines, or the reason that it is no text
part_files     the one thing written: the result of a job
"""

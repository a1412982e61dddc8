# Settings for emrlens. To use a line that is indented, remove its "# ". A running daemon reloads them on SIGHUP.

# Elasticsearch or OpenSearch, in place of the store on this machine. A URL alone will do.
store:
  # url: https://search.internal:9200   # or cloud_id
  # user: emrlens                       # or api_key, or aws_region to sign with SigV4
  # password: ${SEARCH_PASSWORD}
  # ca_file: ca.pem
  # prefix: emrlens                     # of the indices; also period, shards, machine and patience

# true on all but one of the daemons that share a cluster: they run no rules, and do not prune.
feed_only:

# What the daemon follows: folders, files, globs, and folders on S3 or in HDFS.
sources:
  # - path: /mnt/var/log
  #   exclude: [ganglia, "*.pid"]       # names anywhere in a path; include is its opposite
  #   timezone: UTC                     # of times that name none
  #   layout: "%d{ISO8601} %-5p %c: %m%n"    # for these files; see layouts
  #   tags: {env: prod}                 # fields that its events get
  # - path: hdfs:///var/log/spark/apps   # or webhdfs://primary:9870/var/log/spark/apps
  # - path: s3://my-logs/elasticmapreduce/
  #   every: 60s                        # between polls
  #   profile: logs                     # also region and endpoint_url
  # - path: s3://my-other-logs/
  #   queue: https://sqs.us-east-1.amazonaws.com/123456789012/logs    # its notifications, in place of polls

# Your own formats, tried before the built-in ones: log4j conversion patterns, or regexes with named groups.
layouts:
  # - "%d{dd.MM.yyyy HH:mm:ss} | %p | %X{tenant} | %m%n"

# Your own fields, worked out when a query names them.
fields:
  # table: {from: message, regex: 'table (\w+)'}

# Saved searches. A query or a rule names one as saved:throttled.
searches:
  # throttled: '"Slow Down" OR "Rate exceeded"'

# For billing from access logs.
usage:
  # account: {from: url, regex: '^/([^/]+)/'}
  # timezone: UTC                       # of days and months
  # plans: {starter: 100GB, pro: 2TiB}  # a month
  # accounts:                           # or the path of a CSV file with the columns account,plan,email
  #   acme: {plan: starter, email: ops@acme.example}
  #   initech: {cap: 5TB}
  # notify: mail                        # which notifier writes to them, at 80% and at 100%

# Where alerts go. ${NAME} is read from the environment.
notify:
  # hook:
  #   webhook: https://example.com/hook
  #   secret: ${HOOK_SECRET}            # signs it; make one with: openssl rand -base64 32
  # mail:
  #   email: [data@example.com]
  #   from: emrlens@example.com
  #   smtp: smtp://smtp.example.com:587 # or smtps://; also tls and ca_file
  #   user: emrlens
  #   password: ${SMTP_PASSWORD}
  # chat:
  #   apprise: ${SLACK_URL}             # Slack, Teams, PagerDuty and the rest
  #   resolved: false                   # no message when an alert resolves

# failed-run, failed-attempts, stack-trace, slow-step and usage-cap are built in, and on. Try: emrlens alerts test
rules:
  # - {name: slow-step, enabled: false}
  # - {name: fatal, query: "level:FATAL", by: [cluster], severity: critical, fix: "See the runbook."}
  # - {name: s3-throttled, query: '"Slow Down"', above: 100, within: 10m, notify: [hook], most: 20}
  # - {name: sick-hosts, query: "level:ERROR", distinct: host, above: 5, within: 5m}
  # - {name: traffic, query: "bytes:*", sum: bytes, above: 1e12, within: month}
  # - {name: few-loads, query: '"Loaded partition"', below: 24, within: 1d}
  # - {name: error-spike, query: "level:ERROR", spike: 5, within: 10m, against: 1d}
  # - {name: no-heartbeat, query: heartbeat, silence: 15m, by: [host]}
  # - {name: new-exception, query: "*", new: exception}

alerts:
  # gather: 5s                          # of quiet before failed attempts and a run's traces are counted
  # hold: 2m                            # how long they are held beyond wait, in case their run fails
  # wait: 6m                            # for the log with a failure's cause; by default 10s on disk
  # late: 10m                           # that a line may arrive after its time; by default 2s without S3
  # returns_after: 7d                   # away before an error group counts as new again
  # templates: templates                # the folder of your own, beside this file

# Nothing is ever removed unless one of these is set.
retention:
  # older_than: 30d
  # max_size: 50GB

# Your own known causes, for `why` and for alerts.
causes:
  # - name: feed-late
  #   signature: 'FeedNotReady: (?P<feed>\w+)'
  #   category: input-missing
  #   meaning: The {feed} feed has not landed.
  #   fix: Run the step again once it has.

# The web pages. With a port here, the daemon serves them too.
web:
  # port: 8642
  # host: 127.0.0.1                     # any other needs a token
  # token: ${EMRLENS_TOKEN}
  # url: https://logs.example.com       # for the links in alerts, if it is behind a proxy
  # names: [logs]                       # other host names that it answers to
  # memory: 1GB                         # for the newest events, which are then searched ten times faster
  # timeout: 30s                        # of a query

# For /health and /metrics on 127.0.0.1, such as 9464.
port:

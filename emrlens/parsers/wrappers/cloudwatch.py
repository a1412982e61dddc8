"""The ways in which logs leave CloudWatch. Its JSON is read like any shipper's."""

from emrlens.parsers.layouts.parts import END, Field, time
from emrlens.parsers.wrappers.parts import CSV_ESCAPES, HAS_TIME_AND_LEVEL, Wrapper

_TAIL_TIME = time(r"0000-00-00T00:00:00(?:\.000000)?\+00:00")
# The console's download has milliseconds since 1970, and that of Logs Insights a date.
_CSV_TIME = ('"?', time(r"0{13}|0000-00-00 00:00:00\.000"), '"?,')

EXPORT = Wrapper(
    "cloudwatch-export",
    "2025-03-01T04:00:07.120Z PAYLOAD",
    (time(r"0000-00-00T00:00:00(?:\.0{1,6})?Z|0000-00-00T00:00:00"), END),
    is_certain=False,
    own_lines=HAS_TIME_AND_LEVEL,
)
TAIL = Wrapper(
    "aws-logs-tail",
    "2025-03-01T04:00:07.120000+00:00 jobs/00f1/driver/stderr PAYLOAD",
    (_TAIL_TIME, " ", Field("source", "[^ \n]+"), END),
    is_certain=False,
    own_lines=HAS_TIME_AND_LEVEL,
)
QUOTED_CELL = Wrapper(
    "cloudwatch-csv-quoted",
    '2025-03-01 04:00:07.120,"PAYLOAD"',
    (*_CSV_TIME, '"'),
    escapes=CSV_ESCAPES,
    is_in_utc=True,
)
PLAIN_CELL = Wrapper(
    "cloudwatch-csv",
    "1740801607120,PAYLOAD",
    _CSV_TIME,
    is_certain=False,
    # A comma starts the next column, unless it is plainly that of a stamp or a sentence which nobody quoted.
    body=r"(?:00:00:00,000[ \]]|, |[^,])*",
    is_in_utc=True,
)

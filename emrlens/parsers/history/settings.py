"""A job's _conf.xml, in which Hadoop writes each setting on a line of its own."""

import html
import re

from emrlens.parsers.history.values import Fields

RECORD = r"^<property>\s*<name>"
SETTING = "SETTING"
_SETTING = re.compile(r"<name>([^<]*)</name>\s*(?:<value>([^<]*))?(?:.*?<source>([^<]*))?", re.DOTALL)


def fields_of(text: str) -> Fields:
    name, value, source = _SETTING.findall(text)[0]
    return {"record": SETTING, "setting": html.unescape(name), "value": html.unescape(value), "source": source}

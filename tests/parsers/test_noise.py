import pytest
from helpers import events_of

from emrlens.parsers.noise import KNOWN_NOISE


@pytest.mark.parametrize("noise", KNOWN_NOISE, ids=lambda noise: noise.line[:30])
def test_each_sample_is_noise(noise):
    assert [event["noise"] for event in events_of(noise.sample + "\n")] == [True]


@pytest.mark.parametrize(
    "text",
    [
        "25/03/01 04:09:12 ERROR Job: failed\njava.io.IOException: the log ends with\n\tRECEIVED SIGNAL TERM",
        "25/03/01 04:09:12 ERROR Job: Timed out after 600 secs. Container killed by the ApplicationMaster.",
        "25/03/01 04:09:12 ERROR Job: RECEIVED SIGNAL 11: SIGSEGV",
        "25/03/01 04:09:12 ERROR Job: failed to start. bootstrap action 2 failed with non-zero exit code",
    ],
)
def test_real_errors_that_resemble_noise_count(text):
    assert [event["noise"] for event in events_of(text + "\n")] == [False]

from helpers import configure, rows_of, write


def test_a_signature_that_would_backtrack_takes_linear_time(lens, logs):
    causes = [
        {"name": "slow", "signature": r"(\w+\s?)+ missing$", "category": "data", "meaning": "No.", "fix": "No."},
        {
            "name": "feed",
            "signature": r"(?:\w+\s?)+! (?<feed>\p{L}+)",
            "category": "data",
            "meaning": "{feed} is late.",
            "fix": "Wait.",
        },
    ]
    configure(lens, causes=causes)
    line = f'Exception in thread "main" a.FeedException: {"word " * 60}! café\n\tat a.B.c(B.java:1)\n'
    [run] = rows_of("why", write(logs / "stderr", line))[0]["runs"]
    assert (run["cause"]["name"], run["cause"]["summary"]) == ("feed", "café is late.")

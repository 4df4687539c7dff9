import time

from sweeps.report.progress import Progress


def test_a_log_gets_the_true_count_and_the_name_of_a_trial_that_hangs(capsys):
    progress, now = Progress(), time.monotonic()
    progress.begin("trials", 0, 12)
    for number in range(12):
        progress.started(f"trial {number}")
    for number in range(11):
        progress.ended(f"trial {number}")
        progress.advance(number + 1, None, None)
    capsys.readouterr()
    for seconds in range(3600):
        progress.tick(now + seconds)
    *_, last = lines = capsys.readouterr().err.splitlines()
    assert all(line.startswith("11/12 trials") for line in lines) and len(lines) < 12
    assert last == "11/12 trials; running: trial 11 for 43 min"

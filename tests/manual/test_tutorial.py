"""The tutorial's own commands, on made-up files in the format of its dataset."""

import re

import numpy as np
import pandas as pd

from benchmarks.tutorial import backtests, follow

READINGS = {1: 90, 2: 90, 3: 60, 4: 60, 5: 60, 6: 240, 8: 60, 9: 60}
PERIODS = ["01-3", "02-4", "03-5", "04-6", "05-8", "06-9"]


def write_batches(folder):
    """From batch 4 on, the sensors answer to every gas as if much of the first were mixed in."""
    random = np.random.default_rng(0)
    responses = random.normal(size=(6, 128))
    for batch, count in READINGS.items():
        gases = np.arange(count) % 6
        x = responses[gases] + random.normal(size=(count, 128)) + 2 * (batch >= 4) * responses[0]
        lines = (
            f"{gas + 1};10.0 " + " ".join(f"{at}:{value:.3f}" for at, value in enumerate(row, 1))
            for gas, row in zip(gases, x, strict=True)
        )
        (folder / f"batch{batch}.dat").write_text("\n".join(lines))


def test_the_tutorial_leads_to_a_served_model_that_follows_a_drift(tmp_path):
    write_batches(tmp_path)
    outputs = follow(data=tmp_path, folder=tmp_path)

    def printed(part_of_a_block, pattern):
        [output] = [output for code, output in outputs.items() if part_of_a_block in code]
        return re.findall(pattern, output, re.M)

    assert printed("source.items()", r"'x': \((.*?)\)") == ["180, 128"]

    frozen, unlabelled, labelled = backtests(outputs)
    assert list(frozen) == PERIODS
    assert min(unlabelled["05-8"], labelled["05-8"]) > frozen["05-8"] + 30

    decisions = dict(printed("domain.candidates", r"^(\S+) (kept|adapted)$"))
    assert list(decisions) == PERIODS[:4]
    assert decisions["01-3"] == "kept" and "adapted" in decisions.values()
    assert printed("domain.candidates", r"passed: \w")

    assert printed("regraft label", r"has (\d+) random labels") == ["12"]
    [taught] = printed("regraft label", r"adapted, version (\d+)")

    scores = dict(printed("client.predict", r"version (\d+): (\d+)% right"))
    assert int(scores[taught]) > int(scores["0"]) + 30
    right = pd.read_csv(tmp_path / "answers.csv")["class"] == np.arange(READINGS[8]) % 6
    assert f"{100 * right.mean():.0f}" == scores[taught]

    assert printed("regraft status", r"^(\S+) +(?:kept|adapted) ") == PERIODS
    [(latest, restored)] = printed("client.rollback", r"version (\d+) back to (\d+)")
    assert int(restored) < int(latest)

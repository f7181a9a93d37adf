"""Fit on the first month's CSV files, stream the later months, and send labels when they come.

Run export.py first, and have `regraft serve` running. REGRAFT_URL names another server.
"""

from pathlib import Path

import regraft

first, *later = sorted(Path("months").glob("????-??"))

with regraft.Client() as client:
    client.upload("fraud", regraft.fit(first, metric="macro_f1"))
    for month in later:
        client.submit("fraud", month.name, month)
        print(f"{month.name}: {client.wait('fraud', month.name).reason}")
        client.predict("fraud", month).to_frame().to_csv(f"scores-{month.name}.csv", index=False)

    for month in later:  # weeks afterwards
        measured = client.add_labels("fraud", month.name, f"months/audit-{month.name}.csv").measured
        print(f"{month.name}: macro-F1 went from {measured.before:.1%} to {measured.after:.1%}")

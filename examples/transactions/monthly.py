"""Fit on the first month's CSV files, stream the later months, and learn from late labels.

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

        # Weeks afterwards, an audit's labels first score those answers, and then teach.
        measured = client.add_labels("fraud", month.name, f"months/audit-{month.name}.csv").measured
        print(f"  macro-F1 was {measured.before:.1%} on arrival, and then {measured.after:.1%}")
        client.rerun("fraud", month.name)
        print(f"  Version {client.wait('fraud', month.name).version} has learnt from the audit.")

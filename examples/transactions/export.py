"""Stands in for a bank's monthly exports: generated accounts, and the transfers between them."""

from pathlib import Path

import numpy as np
import pandas as pd

ACCOUNTS = 3000
MONTHS = ["2026-01", "2026-02", "2026-03", "2026-04"]

rng = np.random.default_rng(0)
for drift, month in enumerate(MONTHS):
    folder = Path("months", month)
    folder.mkdir(parents=True, exist_ok=True)
    fraud = rng.random(ACCOUNTS) < 0.15
    ids = np.char.zfill(np.arange(ACCOUNTS).astype(str), 6)

    def column(usual: float, spread: float, if_fraud: float, monthly: float) -> np.ndarray:
        noise = rng.normal(size=ACCOUNTS)
        return (usual + spread * (noise + if_fraud * fraud + monthly * drift)).round(2)  # noqa: B023

    accounts = pd.DataFrame(
        {
            "id": ids,
            "balance": column(5200, 900, if_fraud=-0.6, monthly=-0.3),
            "mean amount": column(180, 30, if_fraud=0.7, monthly=0.5),
            "night share": column(0.2, 0.04, if_fraud=0.6, monthly=0.4),
            "logins": column(40, 8, if_fraud=0.5, monthly=0),
            "age in days": column(900, 150, if_fraud=-0.7, monthly=0),
            "payees": column(25, 5, if_fraud=0.4, monthly=0.3),
            "channel": np.where(rng.random(ACCOUNTS) < 0.4 + 0.2 * fraud, "web", "branch"),
            "label": np.where(fraud, "fraud", "honest"),
        }
    )
    pairs = rng.integers(ACCOUNTS, size=(10 * ACCOUNTS, 2))
    chance = np.select([fraud[pairs].all(axis=1), fraud[pairs].any(axis=1)], [1, 0.06], 0.3)
    transfers = pd.DataFrame(ids[pairs[rng.random(len(pairs)) < chance]])
    transfers.to_csv(folder / "edges.csv", header=["source", "target"], index=False)
    if drift:  # only the first month comes with labels; later, a random few are audited
        audit = accounts[["id", "label"]].sample(400, random_state=drift)
        audit.to_csv(f"months/audit-{month}.csv", index=False)
        del accounts["label"]
    accounts.to_csv(folder / "nodes.csv", index=False)

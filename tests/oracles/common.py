"""What the oracle scripts share. Each script rewrites its own fixtures when run."""

import json
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"


def save(name: str, value: object) -> None:
    (FIXTURES / name).write_text(json.dumps(value, allow_nan=False) + "\n", encoding="utf-8")

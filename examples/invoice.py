"""A PDF to structured data: `python examples/invoice.py invoice.pdf`."""

import os
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field
from turnkeep_client import Client, attachment

MODEL = os.environ.get("TURNKEEP_MODEL", "anthropic/claude-sonnet-5")


class Line(BaseModel):
    description: str
    quantity: int = 1
    amount: Decimal = Field(description="For the whole line, before tax.")


class Invoice(BaseModel):
    number: str
    seller: str
    due: date | None
    currency: Literal["USD", "EUR", "GBP"]
    lines: list[Line]


if len(sys.argv) != 2:
    sys.exit(__doc__)

pdf = attachment(Path(sys.argv[1]))
with Client() as client:
    invoice = client.run([pdf, "Read this invoice."], model=MODEL, output=Invoice).output

print(invoice.model_dump_json(indent=2))

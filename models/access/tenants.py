"""Setting what a tenant may do."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from models.codec import dumps
from models.storage.database import Database
from models.storage.tables import tenants


def update(db: Database, app_id: str, tenant_key: str, **settings: Any) -> None:
    """Makes the tenant if need be. What is not named stays."""
    if "spend_cap" in settings:
        cap = settings["spend_cap"]
        settings["spend_cap"] = sa.cast(sa.literal(dumps(cap)), sa.JSON) if cap else sa.null()
    row = {"app_id": app_id, "tenant_key": tenant_key, **settings}
    db.execute(insert(tenants).values(row).on_conflict_do_update(index_elements=["app_id", "tenant_key"], set_=row))

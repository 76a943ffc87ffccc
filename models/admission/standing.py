"""Whether a tenant may begin a turn."""

from models import catalog
from models.admission.lookup import Found
from models.domain.sessions import Session
from models.domain.spec import Spec
from models.domain.tenants import being_erased
from models.errors import Refusal
from models.reads import standings
from models.storage.database import Database


def check(db: Database, found: Found, session: Session) -> None:
    if found.is_being_erased:
        raise being_erased()
    if found.tenant and found.tenant.suspended:
        raise Refusal("forbidden", "This tenant is suspended.", reason="tenant_suspended")
    if found.tenant and found.tenant.spend_cap and standings.of(db, session.app_id, session.tenant_key).is_at_cap():
        message = f"This tenant has reached its spend cap for the {found.tenant.spend_cap.period}."
        raise Refusal("forbidden", message, reason="spend_cap_reached")


def require_prices(found: Found, session: Session, spec: Spec) -> None:
    """What has no price cannot be held to a cap."""
    if not (found.tenant and found.tenant.spend_cap):
        return
    for model in [*spec.models_of_tree.values(), *([session.compaction.model] if session.compaction else [])]:
        if not catalog.find(model.provider, model.id).prices:
            message = f"This tenant has a spend cap, and {model.provider}/{model.id} has no known price."
            raise Refusal("forbidden", message, reason="model_has_no_price")

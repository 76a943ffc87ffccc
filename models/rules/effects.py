"""What must follow a commit. Losing one costs only time, since the reaper makes up for it."""

from msgspec import Struct

from models.domain.deliveries import Delivery
from models.domain.host_calls import Offer
from models.domain.turns import Turn


class Wake(Struct, frozen=True):
    """A queued turn needs a worker."""

    turn: Turn


class Stop(Struct, frozen=True):
    """A worker has lost its lease or must hang up, and should stop paying for the turn."""

    lease_token: str


class Deliver(Struct, frozen=True):
    delivery: Delivery


class Relay(Struct, frozen=True):
    """There is news between a turn and its children."""

    parent_id: str


Effect = Wake | Stop | Deliver | Offer | Relay

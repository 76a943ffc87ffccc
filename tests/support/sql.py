from contextlib import contextmanager
from unittest.mock import patch

from models.storage.connections import Cursor


@contextmanager
def sql_sent():
    """Every statement that this process sends to Postgres."""
    sent, execute = [], Cursor.execute

    def note(cursor, statement, parameters=None):
        sent.append(statement)
        execute(cursor, statement, parameters)

    with patch.object(Cursor, "execute", note):
        yield sent

"""Encryption and signing, under keys derived from TURNKEEP_SECRET_KEY. The first key writes; all read."""

import base64
import hmac
from functools import cache

from cryptography.fernet import Fernet, MultiFernet

from models.settings import settings


@cache
def _keys(purpose: bytes) -> list[bytes]:
    return [hmac.digest(root, purpose, "sha256") for root in settings().secret_key]


@cache
def _cipher() -> MultiFernet:
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in _keys(b"secrets")])


def fingerprints() -> list[str]:
    """Tell whether two processes have the same keys, and nothing more."""
    return [key[:6].hex() for key in _keys(b"fingerprint")]


def encrypt(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode()


def decrypt(token: str) -> str:
    return _cipher().decrypt(token).decode()


def _signature(key: bytes, message: bytes) -> bytes:
    return hmac.digest(key, message, "sha256")[:16]


def sign(message: bytes) -> bytes:
    return _signature(_keys(b"cursors")[0], message)


def is_signed(message: bytes, signature: bytes) -> bool:
    return any(hmac.compare_digest(_signature(key, message), signature) for key in _keys(b"cursors"))

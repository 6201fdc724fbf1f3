"""Makes and checks the secrets of users and API keys. Only their hashes are kept."""

import hashlib
import secrets
from functools import cache
from typing import TYPE_CHECKING

from tamis.errors import ValidationError

if TYPE_CHECKING:
    from argon2 import PasswordHasher

MIN_PASSWORD_LENGTH = 6
MAX_PASSWORD_LENGTH = 1024


def new_secret() -> str:
    """128 bits, in letters that need no quoting in a shell or a URL."""
    return secrets.token_hex(16)


def hash_password(password: str) -> str:
    """Slow on purpose: keep it off the event loop."""
    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        raise ValidationError(
            f"passwords must be at least [{MIN_PASSWORD_LENGTH}] characters long, and at most [{MAX_PASSWORD_LENGTH}]"
        )
    return _hasher().hash(password)


def password_fits(password: str, password_hash: str | None) -> bool:
    """It takes as long without a hash, so that the time does not tell which users exist."""
    from argon2.exceptions import VerifyMismatchError

    try:
        return _hasher().verify(password_hash or _hash_of_nobody(), password)
    except VerifyMismatchError:
        return False


def hash_key_secret(secret: str) -> str:
    """A key's secret is random, so a fast hash protects it as well as a slow one would."""
    return hashlib.sha256(secret.encode()).hexdigest()


@cache
def _hasher() -> "PasswordHasher":
    """Argon2id at the cost that OWASP recommends. Each hash records its own, so the cost can rise later."""
    from argon2 import PasswordHasher  # a node without sign-in needs none

    return PasswordHasher(time_cost=2, memory_cost=19 << 10, parallelism=1)


@cache
def _hash_of_nobody() -> str:
    return _hasher().hash(new_secret())

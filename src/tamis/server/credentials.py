"""Reads the Authorization header."""

import base64

from tamis.errors import UnauthenticatedError
from tamis.node.security.principal import Principal
from tamis.node.security.sign_in import SignIn


async def authenticate(sign_in: SignIn, authorization: str | None) -> Principal:
    if not authorization:
        raise UnauthenticatedError("missing authentication credentials for REST request")
    scheme, _, encoded = authorization.partition(" ")
    check = {"basic": sign_in.with_password, "apikey": sign_in.with_api_key}.get(scheme.lower())
    try:
        name, secret = base64.b64decode(encoded.strip(), validate=True).decode().split(":", 1)
    except ValueError:
        check = None
    if check is None:
        raise UnauthenticatedError("the Authorization header must be [Basic] or [ApiKey], then NAME:SECRET in Base64")
    return await check(name, secret)

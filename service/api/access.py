"""The token, and the one-time codes that sign a browser in without putting the token in a link."""

import secrets
import time
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

_CODE_SECONDS = 3_600
_MOST_CODES = 100


class Access:
    def __init__(self, token: str) -> None:
        self.token = token
        self._codes: dict[str, float] = {}  # to the time at which each expires

    def allows(self, token: str) -> bool:
        return secrets.compare_digest(token.encode(), self.token.encode())

    def new_code(self) -> str:
        code = secrets.token_urlsafe(24)
        self._codes = dict([*self._codes.items(), (code, time.monotonic() + _CODE_SECONDS)][-_MOST_CODES:])
        return code

    def redeem(self, code: str) -> bool:
        return self._codes.pop(code, 0) > time.monotonic()


async def require_token(
    request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
) -> None:
    if given is None or not request.app.state.access.allows(given.credentials):
        message = "send the header 'Authorization: Bearer TOKEN', with what `islands token` prints"
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

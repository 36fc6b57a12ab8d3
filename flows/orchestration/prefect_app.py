"""Prefect's server, for uvicorn's `--factory`."""

from prefect.server.api.server import create_app
from starlette.middleware.trustedhost import TrustedHostMiddleware


def app() -> TrustedHostMiddleware:
    """It answers only to the names of loopback, so a web page cannot reach it under a name of its own."""
    return TrustedHostMiddleware(create_app(final=True), allowed_hosts=["127.0.0.1", "localhost"])

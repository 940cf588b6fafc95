"""Chooses the client that the settings call for."""

from contextlib import AbstractAsyncContextManager

from waybill.operations.client import Client
from waybill.settings import Settings


def connect(settings: Settings) -> AbstractAsyncContextManager[Client]:
    if url := settings.api_url():
        from waybill.operations.remote import remote

        return remote(url, settings.token, settings.project if "project" in settings.model_fields_set else None)
    from waybill.operations.local import local

    return local(settings)

from fastapi import APIRouter

from spanscore.web.workbench import Workbench


def router(bench: Workbench) -> APIRouter:
    return APIRouter()

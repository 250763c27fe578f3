"""The HTTP service and the review page. FastAPI and uvicorn stay inside this package."""

__lazy_modules__ = ["ehrtool.web.review.server", "ehrtool.web.server"]

from ehrtool.web.review.server import ReviewLinks, serve_review
from ehrtool.web.server import serve_model

__all__ = ["ReviewLinks", "serve_model", "serve_review"]

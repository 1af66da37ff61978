"""A duplicate filter for Scrapy, with its own scheduler or with scrapy-redis's.

DUPEFILTER_CLASS = "bloomline.scrapy.DupeFilter"
"""

import hashlib
import json
import logging
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import redis
from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter
from scrapy.settings import Settings
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.request import RequestFingerprinter
from w3lib.url import canonicalize_url

from ._errors import SetNotFound, UncertainWrite
from ._items import pieces
from ._sync import Set

logger = logging.getLogger(__name__)

# The filter of a crawl that cannot be resumed expires after this many seconds, in case its process is killed.
LEASE = 7 * 24 * 3600


def _connect(settings: Settings) -> Any:
    try:
        from scrapy_redis.connection import get_redis_from_settings
    except ImportError:
        where = f"{settings.get('REDIS_HOST', '127.0.0.1')}:{settings.getint('REDIS_PORT', 6379)}"
        url = settings.get("REDIS_URL") or f"redis://{where}/{settings.getint('REDIS_DB')}"
        return redis.Redis.from_url(url, **settings.getdict("REDIS_PARAMS"))
    return get_redis_from_settings(settings)


class DupeFilter(BaseDupeFilter):
    def __init__(self, crawler: Crawler, spider_name: str, *, has_shared_queue: bool) -> None:
        settings, names = crawler.settings, {"spider": spider_name}
        self._crawler, self._client = crawler, _connect(settings)
        self._logs_duplicates, self._has_failed = True, False
        self._lease_renewed: float | None = None
        # scrapy-redis ignores a project's own fingerprints.
        is_custom = type(crawler.request_fingerprinter) is not RequestFingerprinter and not has_shared_queue
        self._fingerprinter = crawler.request_fingerprinter if is_custom else None

        self._key: str = settings.get("BLOOMLINE_KEY", "%(spider)s:seen") % names
        old_key = settings.get("SCHEDULER_DUPEFILTER_KEY", "%(spider)s:dupefilter") % names
        window = settings.getint("BLOOMLINE_REVISIT_AFTER") or None
        # A filter that outlasted its queue would keep the next crawl from the pages that this one had left to do.
        is_shared = (
            has_shared_queue
            or settings.getbool("SCHEDULER_PERSIST")
            or settings.get("BLOOMLINE_KEY")
            or window
        )
        id_file = (
            Path(settings["JOBDIR"], "bloomline.id") if settings.get("JOBDIR") and not is_shared else None
        )
        if id_file and id_file.exists():
            self._key += ":" + id_file.read_text()
            self._seen = Set(self._client, self._key)
            return
        crawl_id = uuid.uuid4().hex
        if not is_shared:
            self._key += ":" + crawl_id
            self._lease_renewed = None if id_file else -LEASE
        self._seen = Set.create(
            self._client,
            self._key,
            capacity=int(settings.getfloat("BLOOMLINE_CAPACITY", 1_000_000)),
            error=settings.getfloat("BLOOMLINE_ERROR", 1e-6),
            shards=1,
            window=window,
            exist_ok=True,
        )
        self._renew_lease()
        if self._client.type(old_key) in (b"set", "set"):
            for fingerprints in pieces(self._client.sscan_iter(old_key, count=10_000)):
                self._seen.add_many(fingerprints)
            logger.info("Took the fingerprints of %r into %r", old_key, self._key)
            if is_shared:
                self._client.unlink(old_key)
        if id_file:
            id_file.parent.mkdir(parents=True, exist_ok=True)
            id_file.write_text(crawl_id)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "DupeFilter":
        """Scrapy's scheduler calls this."""
        return cls(crawler, (crawler.spider or crawler.spidercls).name, has_shared_queue=False)

    @classmethod
    def from_spider(cls, spider: Spider) -> "DupeFilter":
        """scrapy-redis's scheduler calls this."""
        return cls(spider.crawler, spider.name, has_shared_queue=True)

    def _renew_lease(self) -> None:
        if self._lease_renewed is not None and time.monotonic() > self._lease_renewed + 3600:
            self._client.expire(self._key, LEASE)
            self._lease_renewed = time.monotonic()

    def request_fingerprint(self, request: Request) -> str:
        """By default this is scrapy-redis's, so that its SET can be taken over."""
        if self._fingerprinter:
            return self._fingerprinter.fingerprint(request).hex()
        url = request.url if request.meta.get("verbatim_url") else canonicalize_url(request.url)
        parts = {"body": request.body.hex(), "method": request.method, "url": url}
        return hashlib.sha1(json.dumps(parts).encode(), usedforsecurity=False).hexdigest()

    def request_seen(self, request: Request) -> bool:
        """In doubt a request is let through. Scrapy would drop it on an error, and go on as if all were well."""
        fingerprint = self.request_fingerprint(request)
        if self._has_failed:
            return False
        try:
            self._renew_lease()
            return not self._seen.add(fingerprint, renew=False)
        except UncertainWrite:
            return False
        except Exception as error:
            logger.error("Stopping, because the filter %r cannot be used: %s", self._key, error)
            self._has_failed = True
            engine: Any = self._crawler.engine
            if hasattr(engine, "close_spider_async"):
                deferred_from_coro(engine.close_spider_async(reason="bloomline_error"))
            else:
                engine.close_spider(self._crawler.spider, "bloomline_error")
            return False

    def log(self, request: Request, spider: Spider) -> None:
        if self._logs_duplicates:
            logger.debug("Filtered a duplicate request: %s", request, extra={"spider": spider})
            self._logs_duplicates = self._crawler.settings.getbool("DUPEFILTER_DEBUG")
        if self._crawler.stats:
            self._crawler.stats.inc_value("dupefilter/filtered")

    def clear(self) -> None:
        """scrapy-redis calls this with its queue's. The key stays, since other workers may be using it."""
        with suppress(SetNotFound):
            self._seen.clear()

    def close(self, reason: str) -> None:
        if self._lease_renewed is not None:
            self._client.unlink(self._key)

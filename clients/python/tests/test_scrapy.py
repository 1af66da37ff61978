"""Real crawls of a local site."""

import subprocess
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import wait_until

PAGES = 200
SPIDER = """
import scrapy

class Site(scrapy.Spider):
    name = "site"

    async def start(self):
        yield scrapy.Request(self.url)

    def parse(self, response):
        yield from response.follow_all(css="a")
"""
SHARED = ["SCHEDULER=scrapy_redis.scheduler.Scheduler", "SCHEDULER_PERSIST=1"]
STOP_EARLY = "CLOSESPIDER_PAGECOUNT=40"


@pytest.fixture
def site(server, tmp_path):
    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            number = int(self.path[1:])
            web.fetched[number] += 1
            web.on_fetch(number)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            links = [0, number // 2, (2 * number + 1) % PAGES, (2 * number + 2) % PAGES]
            self.wfile.write("".join(f'<a href="/{link}">.</a>' for link in links).encode())

        def log_message(self, *_):
            pass

    def crawl(*settings):
        usual = ["DUPEFILTER_CLASS=bloomline.scrapy.DupeFilter", f"REDIS_URL=redis://127.0.0.1:{server.port}"]
        quiet = ["TELNETCONSOLE_ENABLED=0", "HTTPPROXY_ENABLED=0", "CONCURRENT_REQUESTS=4", "LOG_LEVEL=INFO"]
        line = [
            sys.executable,
            "-m",
            "scrapy",
            "runspider",
            "spider.py",
            "-a",
            f"url=http://127.0.0.1:{web.server_port}/0",
        ]
        flags = [f"--set={setting}" for setting in [*usual, *quiet, *settings]]
        return subprocess.Popen(line + flags, cwd=tmp_path, stderr=subprocess.PIPE, text=True)

    (tmp_path / "spider.py").write_text(SPIDER)
    web = ThreadingHTTPServer(("127.0.0.1", 0), Page)
    web.fetched, web.on_fetch, web.crawl = Counter(), lambda _: None, crawl
    threading.Thread(target=web.serve_forever, daemon=True).start()
    yield web
    web.shutdown()


def finish(*workers):
    for worker in workers:
        log = worker.communicate()[1]
        assert worker.returncode == 0 and "ERROR" not in log, log


@pytest.mark.parametrize("first_filter", [[], ["DUPEFILTER_CLASS=scrapy_redis.dupefilter.RFPDupeFilter"]])
def test_a_stopped_crawl_is_resumed_by_two_workers(site, server, first_filter):
    finish(site.crawl(*SHARED, *first_filter, STOP_EARLY))
    assert 40 <= len(site.fetched) < PAGES
    finish(site.crawl(*SHARED), site.crawl(*SHARED))
    assert site.fetched == Counter(range(PAGES))
    assert server.client.keys() == ["site:seen"]


def test_scrapys_own_scheduler_resumes_a_job_and_otherwise_starts_afresh(site, server):
    finish(site.crawl(STOP_EARLY))
    assert site.fetched and server.client.keys() == []
    site.fetched.clear()
    finish(site.crawl("JOBDIR=job", STOP_EARLY))
    finish(site.crawl("JOBDIR=job"))
    assert site.fetched == Counter(range(PAGES))


def test_a_page_is_due_again_after_its_time(site, server):
    finish(site.crawl("BLOOMLINE_REVISIT_AFTER=3", "DEPTH_LIMIT=2"))
    first = Counter(site.fetched)
    wait_until(lambda: server.run("BF.CARD", "site:seen") == 0)
    finish(site.crawl("BLOOMLINE_REVISIT_AFTER=3", "DEPTH_LIMIT=2"))
    assert first and site.fetched == first + first


def test_a_lost_filter_stops_the_crawl(site, server):
    site.on_fetch = lambda _: len(site.fetched) == 20 and server.client.delete("site:seen")
    assert "'finish_reason': 'bloomline_error'" in site.crawl(*SHARED).communicate()[1]
    assert server.client.keys() == ["site:requests"]

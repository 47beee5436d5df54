"""What the browser tests share. tests/cli/serve/clients.rs sets up the cabinets, and gives the link.

COUNCIL_TEST_BROWSER names the browser, where it is not `chromium` on the path or Playwright's own.
"""

import os
import shutil
import sys

from playwright.sync_api import BrowserContext, Page, Playwright, expect

LINK = sys.argv[1]
ORIGIN = LINK.split("/?")[0]
BROWSER = os.environ.get("COUNCIL_TEST_BROWSER") or shutil.which("chromium")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# It only keeps a broken test from hanging.
PATIENCE_MS = 180_000


def launch(playwright: Playwright) -> BrowserContext:
    context = playwright.chromium.launch(executable_path=BROWSER, args=QUIET).new_context(reduced_motion="reduce")
    context.set_default_timeout(PATIENCE_MS)
    expect.set_options(timeout=PATIENCE_MS)
    return context


def go(page: Page, name: str) -> None:
    page.get_by_role("navigation").get_by_role("link", name=name, exact=True).click()


def press(page: Page, name: str) -> None:
    page.get_by_role("button", name=name, exact=True).click()

"""Uses the pages in headless Chromium."""

import re
import zipfile

from chromium import LINK, ORIGIN, go, launch, press
from playwright.sync_api import Page, expect, sync_playwright


def fill_in(page: Page, cabinet: str, question: str) -> None:
    go(page, "Ask")
    page.get_by_label("Question", exact=False).first.fill(question)
    page.locator("[name=cabinet]").select_option(cabinet)
    page.get_by_text("More options").click()
    page.get_by_label("Most tokens").fill("24")


def ask_on_tiny(page: Page) -> None:
    fill_in(page, "tiny", "What is rent?")
    page.get_by_label("Files").set_input_files({"name": "empty.txt", "mimeType": "text/plain", "buffer": b""})
    press(page, "Ask")
    expect(page.get_by_role("alert")).to_contain_text("cannot read empty.txt")
    press(page, "Remove empty.txt")
    page.locator("[name=question]").press("Control+Enter")

    expect(page.get_by_role("heading", name="The Lead's plan")).to_be_visible()
    page.get_by_role("checkbox", name="healthcare").uncheck()
    for seat, question in {"legal": "What is a lease?", "finance": "What is depreciation?"}.items():
        page.get_by_role("checkbox", name=seat).check()
        page.get_by_label(f"Sub-question for {seat}").fill(question)
    press(page, "Go on with this plan")
    expect(page.get_by_role("heading", name="Findings")).to_be_visible()
    expect(page.locator(".seat .brief")).to_have_text(["What is a lease?", "What is depreciation?"])

    go(page, "Inspector")
    page.locator("summary", has_text="consult:legal").click()
    expect(page.locator("details[open] pre").nth(1)).to_contain_text("What is a lease?")
    expect(page.locator("#call-0")).to_contain_text("plan")


def stop_and_resume(page: Page) -> None:
    fill_in(page, "mixed", "Lease or buy, at $400 a month?")
    page.get_by_label("Let me edit the plan first").uncheck()
    press(page, "Ask")
    healthcare, legal = page.locator(".seat").nth(0), page.locator(".seat").nth(1)
    expect(legal).to_contain_text("[image: chart]")
    expect(healthcare.locator(".state")).to_have_text("done")
    expect(healthcare.locator(".speed")).to_contain_text("tokens/s")
    expect(page.locator(".live .loaded")).to_contain_text("smollm2")
    finished = healthcare.locator(".prose").inner_text()
    page.reload()
    expect(legal.locator(".state")).to_have_text("writing")
    expect(page.locator(".left")).to_contain_text("left")
    page.set_viewport_size({"width": 390, "height": 740})
    expect(legal.locator(".tail")).to_be_in_viewport()
    page.set_viewport_size({"width": 1280, "height": 720})

    press(page, "Stop")
    expect(page.get_by_text("This run was interrupted")).to_be_visible()
    expect(healthcare.locator(".prose")).to_contain_text(finished[:12])
    expect(legal.locator(".state")).to_have_text("stopped")
    expect(page.locator(".notice.failed:visible")).to_have_count(0)
    press(page, "Resume")
    expect(page.locator(".verdict mark.wrong_figure")).to_contain_text("5,800")
    expect(page.locator(".verdict")).to_contain_text("<script>")
    expect(page.locator(".tally", has_text="seats")).to_contain_text("1 error")
    assert page.locator("main img, main script").count() == 0


def mark_a_pair(page: Page) -> None:
    go(page, "A/B")
    page.locator("[name=case]").select_option("closet")
    page.get_by_label("Most tokens").fill("16")
    page.locator("[name='first/mode']").select_option("single")
    page.locator("[name='second/cabinet']").select_option("mixed")
    press(page, "Run both")
    expect(page.locator(".side .title")).to_have_text(["Answer A", "Answer B"])

    with page.expect_response(re.compile("/marks$")):
        page.get_by_role("radio", name="no").first.check()
    page.reload()
    expect(page.get_by_role("radio", name="no").first).to_be_checked()
    for radio in page.get_by_role("radio", name="yes").all():
        radio.check()
    press(page, "Reveal the modes")
    expect(page.locator(".side", has_text="single:mixed")).to_contain_text("Marigold")
    expect(page.locator(".side", has_text="single:tiny")).to_contain_text("2 of 2")


def search_and_delete(page: Page) -> None:
    go(page, "Results")
    page.get_by_role("searchbox").fill('LEASE "at $400 a month"')
    press(page, "Search")
    expect(page.locator(".rows a")).to_have_count(1)
    page.locator(".rows a").click()
    with page.expect_download() as memo:
        page.get_by_role("button", name="Markdown").click()
    assert "5,800" in memo.value.path().read_text()
    page.locator("summary", has_text="Title, client").click()
    page.get_by_label("Client", exact=True).fill("Acme Ltd")
    with page.expect_download() as memo:
        page.get_by_role("button", name="Word").click()
    assert b"Acme Ltd" in zipfile.ZipFile(memo.value.path()).read("word/document.xml")
    page.locator("summary", has_text="Delete").click()
    press(page, "Delete for good")
    expect(page.get_by_role("status")).to_contain_text("Deleted 1 run")


def fit_a_narrow_window(page: Page) -> None:
    root, run = str(page.locator(".rows a").last.get_attribute("href")).split("/runs/")
    page.set_viewport_size({"width": 360, "height": 740})
    for path in ["/", "/runs", f"/runs/{run}", f"/runs/{run}/inspector", "/pairs", "/cabinet"]:
        page.goto(f"{ORIGIN}{root}{path}")
        links = page.locator("a[href^='/'], form[action]").evaluate_all("all => all.map(one => one.href ?? one.action)")
        assert len(links) > 4 and all(link.startswith(f"{ORIGIN}{root}/") for link in links), links
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path


def main() -> None:
    requests: list[str] = []
    complaints: list[str] = []
    with sync_playwright() as playwright:
        page = launch(playwright).new_page()
        page.context.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: complaints.append(error.message))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(LINK)
        assert "token" not in page.url
        for step in (ask_on_tiny, stop_and_resume, mark_a_pair, search_and_delete, fit_a_narrow_window):
            step(page)
        assert not page.context.cookies()
    assert len(requests) > 20
    assert all(url.startswith(f"{ORIGIN}/") for url in requests), requests
    # The policy had nothing to block, and the only refusal was of the empty file.
    assert len(complaints) == 1, complaints
    assert "400" in complaints[0], complaints


if __name__ == "__main__":
    main()

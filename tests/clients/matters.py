"""Takes two clients through a week in headless Chromium. All of a client's text holds its name."""

from chromium import LINK, go, launch, press
from playwright.sync_api import Page, expect, sync_playwright

CLIENTS = ("Heron", "Walnut")


def open_matter(page: Page, client: str) -> None:
    go(page, "Matters")
    page.get_by_role("link", name=client, exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(client)


def upload(page: Page, text: str) -> None:
    file = page.get_by_label("Upload copies")
    file.set_input_files({"name": "lease.txt", "mimeType": "text/plain", "buffer": text.encode()})
    with page.expect_navigation():
        press(page, "Add documents")
    expect(page.locator(".items").first).to_contain_text("lease.txt")


def start(page: Page, client: str) -> None:
    go(page, "Matters")
    page.get_by_label("Name").fill(client)
    press(page, "Start a matter")
    upload(page, f"{client} pays monthly.")
    page.get_by_label("New facts").fill(f"{client} is the tenant.\nIt is a mistake.")
    press(page, "Add facts")
    press(page, "Remove It is a mistake.")
    expect(page.locator(".items").nth(1).locator("li")).to_have_count(1)


def ask(page: Page, question: str) -> None:
    page.locator("[name=question]").fill(question)
    page.locator("[name=mode][value=single]").check()
    press(page, "Ask")
    expect(page.get_by_label("Follow up")).to_be_visible()


def follow_up(page: Page, question: str, turns: int) -> None:
    page.get_by_label("Follow up").fill(question)
    press(page, "Ask")
    expect(page.locator(".turn .verdict")).to_have_count(turns)
    expect(page.locator(".turn h2").last).to_have_text(question)


def come_back(page: Page, client: str) -> None:
    open_matter(page, client)
    upload(page, f"{client} pays yearly.")
    page.get_by_role("link", name=f"May {client} leave?").click()
    page.get_by_label("Convene the whole council").check()
    page.get_by_label("Let me edit the plan first").uncheck()
    follow_up(page, f"And under the new {client} lease?", 3)
    expect(page.locator(".turn").last).to_contain_text("lease.txt has changed")
    expect(page.locator(".turn").last).to_contain_text("Mode experts")


def move_a_stray_question(page: Page, client: str) -> None:
    go(page, "Ask")
    ask(page, f"Is {client} insured?")
    page.get_by_text("Move to a matter").click()
    page.locator("[name=matter]").select_option(client)
    press(page, "Move with its conversation")
    expect(page.locator(".run-head")).to_contain_text(f"Matter {client}")


def search_and_export(page: Page, client: str, other: str) -> None:
    open_matter(page, client)
    page.get_by_role("link", name="Search this matter").click()
    for words, found in [(other, 0), ("pays monthly", 2), (client, 4)]:
        page.get_by_label("Search").fill(words)
        with page.expect_navigation():
            press(page, "Search")
        expect(page.locator(".rows li")).to_have_count(found)
    root = page.locator("main").get_attribute("data-root")
    for link in page.locator(".rows a").all():
        run = str(link.get_attribute("href")).rsplit("/", 1)[1]
        memo = page.evaluate("async (url) => (await fetch(url)).text()", f"{root}/api/runs/{run}/export")
        assert client in memo and other not in memo


def delete(page: Page, client: str) -> None:
    open_matter(page, client)
    page.locator("[name=question]").fill(f"An unsent {client} draft")
    page.get_by_text("Delete this matter").click()
    press(page, "Delete for good")
    expect(page.get_by_role("status")).to_contain_text("Deleted the matter and its 4 runs")
    assert client not in page.content() + str(page.evaluate("JSON.stringify([sessionStorage, localStorage])"))


with sync_playwright() as playwright:
    tab = launch(playwright).new_page()
    tab.goto(LINK)
    for name in CLIENTS:
        start(tab, name)
    for name in CLIENTS:
        go(tab, "Ask")
        tab.locator("[name=matter]").select_option(name)
        ask(tab, f"May {name} leave?")
        follow_up(tab, f"And if {name} sublets?", 2)
    assert input("restart\n") == "restarted"
    tab.goto(LINK)
    for name in CLIENTS:
        come_back(tab, name)
        move_a_stray_question(tab, name)
    search_and_export(tab, *CLIENTS)
    search_and_export(tab, *reversed(CLIENTS))
    delete(tab, CLIENTS[0])

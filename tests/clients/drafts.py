"""Types into the pages in headless Chromium, across reloads, restarts of the server and several tabs."""

import re

from chromium import LINK, go, launch, press
from playwright.sync_api import Page, expect, sync_playwright

LONG_NAME = "schedule_of_dilapidations_" * 4 + ".txt"


def restart_the_server() -> None:
    assert input("restart\n") == "restarted"


def choose(page: Page, name: str) -> None:
    page.locator("[type=file]").set_input_files({"name": name, "mimeType": "text/plain", "buffer": b"Rent is due."})


def stored(page: Page, storage: str) -> str:
    return str(page.evaluate(f"JSON.stringify({storage})"))


def keep_a_question(page: Page) -> None:
    page.locator("[name=question]").fill("Shall the bakery lease?")
    page.get_by_text("More options").click()
    page.get_by_label("Most tokens").fill("0")
    page.get_by_text("More options").click()
    press(page, "Ask")
    expect(page.get_by_label("Most tokens")).to_be_focused()
    page.get_by_label("Most tokens").fill("50")
    choose(page, LONG_NAME)
    go(page, "Results")
    go(page, "Ask")
    page.reload()
    expect(page.locator("[name=question]")).to_have_value("Shall the bakery lease?")
    expect(page.get_by_label("Most tokens")).to_have_value("50")
    press(page, "Ask")
    expect(page.get_by_role("alert")).to_contain_text(f"choose {LONG_NAME} again")
    for name in [LONG_NAME, "wrong.txt", "rents.csv"]:
        choose(page, name)
    press(page, "Remove wrong.txt")
    expect(page.locator("[data-files] span")).to_have_text([LONG_NAME, "rents.csv"])
    assert "bakery" not in stored(page, "localStorage")


def sign_in_without_leaving(page: Page) -> None:
    restart_the_server()
    press(page, "Ask")
    expect(page.locator(".composer [data-fault]")).to_contain_text("sign in")
    page.get_by_label("Link or token").fill(LINK)
    press(page, "Sign in")
    expect(page.locator("#signed-out")).to_be_hidden()
    press(page, "Ask")
    expect(page.locator(".run-head .pill")).to_have_text(["planned", LONG_NAME, "rents.csv"])
    assert stored(page, "sessionStorage") == "{}"
    assert LINK.split("token=")[1] not in stored(page, "localStorage")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def keep_a_plan_and_a_bookmark(page: Page) -> None:
    page.get_by_role("checkbox", name="healthcare").uncheck()
    page.get_by_label("Sub-question for legal").fill("What is a break clause?")
    bookmark = page.url
    restart_the_server()
    page.reload()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    other = page.context.new_page()
    other.goto(LINK)
    expect(page.get_by_label("Sub-question for legal")).to_have_value("What is a break clause?")
    other.goto(bookmark)
    expect(other.get_by_label("Sub-question for legal")).to_have_value("What is a lease?")
    other.close()
    press(page, "Go on with this plan")
    expect(page.get_by_role("heading", name="Findings")).to_be_visible()
    expect(page.locator(".seat .brief")).to_have_text(["What is a break clause?"])


def delete_a_run_with_its_drafts(page: Page) -> None:
    page.get_by_label("Follow up").fill("And the oven?")
    assert "oven" in stored(page, "sessionStorage")
    page.locator("summary", has_text="Delete").click()
    press(page, "Delete for good")
    expect(page.get_by_role("status")).to_contain_text("Deleted 1 run")
    assert stored(page, "sessionStorage") == "{}"


def mark_in_two_tabs(page: Page) -> None:
    def mark(tab: Page, place: int, met: str) -> None:
        with tab.expect_response(re.compile("/marks$")):
            tab.get_by_role("radio", name=met, exact=True).nth(place).check()

    go(page, "A/B")
    page.locator("[name=case]").select_option("closet")
    press(page, "Run both")
    mark(page, 0, "yes")
    other = page.context.new_page()
    other.goto(page.url)
    mark(page, 0, "no")
    mark(other, 2, "no")
    page.reload()
    for place in (0, 2):
        expect(page.get_by_role("radio", name="no", exact=True).nth(place)).to_be_checked()


def main() -> None:
    errors: list[str] = []
    with sync_playwright() as playwright:
        page = launch(playwright).new_page()
        page.set_viewport_size({"width": 390, "height": 740})
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(LINK)
        keep_a_question(page)
        sign_in_without_leaving(page)
        keep_a_plan_and_a_bookmark(page)
        delete_a_run_with_its_drafts(page)
        mark_in_two_tabs(page)
        assert not page.context.cookies()
    assert not errors, errors


if __name__ == "__main__":
    main()

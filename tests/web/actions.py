"""Locators and operator actions that the console's tests share."""

import base64
from urllib.parse import urlencode

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

# Only the visible section, so that one selector serves every view.
VIEW = "section:not([hidden])"


def build_subject_view(subject):
    return f"subject?{urlencode({'subject': subject})}"


def build_upload(data, name="photo.jpg"):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def set_photo(page, data, slot=f"{VIEW} .slot", name="photo.jpg"):
    page.locator(f"{slot} input[type=file]").set_input_files(build_upload(data, name))


def set_pair(page, probe, reference):
    set_photo(page, probe, "#probe")
    set_photo(page, reference, "#reference")


def transfer_files(page, event_type, selector, files):
    """Dispatch a paste or drop event with `files`, a dict from file name to content."""
    page.locator(selector).evaluate(
        """(target, [type, files]) => {
            const data = new DataTransfer();
            for (const [name, text] of files) {
                data.items.add(new File([Uint8Array.fromBase64(text)], name));
            }
            const options = { bubbles: true, clipboardData: data, dataTransfer: data };
            const EventClass = type === "paste" ? ClipboardEvent : DragEvent;
            target.dispatchEvent(new EventClass(type, options));
        }""",
        [event_type, [(name, base64.b64encode(data).decode()) for name, data in files.items()]],
    )


def get_button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def get_name_input(page):
    return page.get_by_role("textbox", name="Name", exact=True)


def get_verdict(page):
    return page.locator(f"{VIEW} .card > .result > .verdict").first


def open_view(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    expect(page.locator("nav [aria-current]")).to_have_text(name)


def submit_name(page, name):
    get_name_input(page).fill(name)
    page.keyboard.press("Enter")


def confirm_dialog(page, action):
    get_button(page.locator("#confirm-dialog"), action).click()


def focus_by_tab(page, locator):
    element = locator.element_handle()
    for _ in range(60):
        if element.evaluate("(element) => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches {locator}")


def press_by_keyboard(page, locator):
    focus_by_tab(page, locator)
    page.keyboard.press("Enter")


def type_by_keyboard(page, locator, text):
    focus_by_tab(page, locator)
    page.keyboard.insert_text(text)


def assert_accessible(page):
    """No axe-core violation of any impact, WCAG 2.2's target size included."""
    options = {"resultTypes": ["violations"], "rules": {"target-size": {"enabled": True}}}
    # Axe.run evaluates its script on every call, and once per document is enough.
    axe = Axe(axe_script="null") if page.evaluate("'axe' in window") else Axe()
    results = axe.run(page, options=options)
    assert results.violations_count == 0, results.generate_report()


def assert_no_overflow(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]

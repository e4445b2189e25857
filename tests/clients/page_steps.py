"""What the tests of the page do in it."""

import os
from pathlib import Path

from playwright.sync_api import expect

CHAT = "**/v1/chat/completions"

# Playwright's routes cannot answer a piece at a time, so this stands in for `fetch`.
HOLD_REPLIES = """() => {
    const original = fetch;
    window.begun = 0;
    window.fetch = async (path, options) => {
        if (path !== "v1/chat/completions") return original(path, options);
        const start = (stream) => {
            window.begun++;
            window.feed = (chunk) =>
                stream.enqueue(new TextEncoder().encode(`data: ${JSON.stringify(chunk)}\\n\\n`));
            options.signal.onabort = () => stream.error();
        };
        return new Response(new ReadableStream({start}));
    };
}"""


def visit(page, server):
    page.goto(server.url)
    expect(page.locator("#state")).to_have_text("Ready")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def message_box(page):
    return page.get_by_role("textbox", name="Message", exact=True)


def submit(page, text):
    message_box(page).fill(text)
    message_box(page).press("Enter")


def request_of(page, action):
    """Returns the body of the request that `action` causes, once its reply has ended."""
    with page.expect_request(CHAT) as sent:
        action()
    expect(button(page, "Send")).to_be_enabled()
    return sent.value.post_data_json


def send(page, text):
    return request_of(page, lambda: submit(page, text))


def hold_replies(page):
    """Replies wait from now on. Returns a function that sends a chunk of the latest."""
    page.evaluate(HOLD_REPLIES)

    def feed(content="", **fields):
        chunk = {"choices": [{"delta": {"content": content}}], **fields}
        page.evaluate("(chunk) => feed(chunk)", chunk)

    return feed


def poll_now(page):
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def save_screenshots(page, name):
    if folder := os.environ.get("LODGER_SCREENSHOTS"):
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=Path(folder) / f"{name}-{scheme}.png")

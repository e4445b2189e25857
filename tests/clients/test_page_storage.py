"""The page never loses a conversation."""

import json

from page_steps import button, hold_replies, message_box, send, submit, visit
from playwright.sync_api import expect

FILL_STORAGE = """() => {
    for (let size = 2 ** 22, count = 0; size >= 1; ) {
        try {
            localStorage.setItem(`filler-${count++}`, "x".repeat(size));
        } catch {
            size /= 2;
        }
    }
}"""


def test_chats_outlast_a_reload_and_a_second_tab(page, serve):
    visit(page, serve())
    send(page, "Count.")
    other = page.context.new_page()
    other.goto(page.url)
    feed = hold_replies(page)
    submit(page, "Mine")
    expect(other.locator(".question")).to_have_text(["Count.", "Mine"])
    send(other, "Theirs")

    feed("Half a reply")
    expect(page.locator(".answer").last).to_have_text("Half a reply")
    message_box(page).fill("A draft")
    page.reload()
    expect(message_box(page)).to_have_value("A draft")
    expect(page.locator("#chats .title")).to_have_text(["Count.", "Count."])
    expect(page.locator(".answer")).to_contain_text(["one, two,", "Half a reply"])
    expect(page.locator(".ending").last).to_have_text("Unfinished")
    expect(other.locator(".question")).to_have_text(["Count.", "Mine", "Theirs"])

    entry = page.locator("#chats li", has_text="3 turns")
    entry.hover()
    button(entry, "Delete chat").click()
    expect(other.locator(".turn")).to_have_count(0)
    expect(other.locator("#chats li")).to_contain_text(["2 turns"])


def test_a_newer_format_and_full_storage_lose_nothing(page, serve):
    newer = json.dumps(
        {"version": 2, "updated": 1, "settings": {}, "turns": [], "more": "x" * 9999}
    )
    visit(page, serve())
    page.evaluate("(item) => localStorage.setItem('lodger-chat-newer', item)", newer)
    page.evaluate(FILL_STORAGE)
    page.reload()
    send(page, "Count.")
    expect(page.locator("#storage-error")).to_contain_text("storage is full")
    mine, unreadable = page.locator("#chats li").all()
    expect(mine).to_contain_text("Not saved")
    expect(unreadable).to_contain_text("From a newer lodger")
    assert page.evaluate("localStorage.getItem('lodger-chat-newer')") == newer

    mine.hover()
    with page.expect_download() as download:
        button(mine, "Download").click()
    assert "one, two," in download.value.path().read_text()

    unreadable.hover()
    button(unreadable, "Delete chat").click()
    expect(page.locator("#storage-error")).to_be_empty()
    page.reload()
    expect(page.locator(".answer")).to_contain_text("one, two,")

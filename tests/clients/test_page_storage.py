"""The page never loses a conversation."""

import json

from page_steps import CHAT, button, hold_replies, message_box, request_of, send, submit, visit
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


def stored_turns(page):
    items = page.evaluate("({...localStorage})").items()
    return [json.loads(item)["turns"] for key, item in items if key.startswith("lodger-chat-")]


def test_chats_outlast_a_reload_and_a_second_tab(page, serve):
    visit(page, serve())
    send(page, "Count.")
    other = page.context.new_page()
    other.goto(page.url)
    feed = hold_replies(page)
    submit(page, "Mine")
    expect(other.locator(".question")).to_have_text(["Count.", "Mine"])
    expect(other.locator(".ending").last).to_have_text("Replying in another tab")
    shared = page.url
    send(other, "Theirs")
    expect(page.locator("#chats li")).to_have_count(2)
    assert page.url == shared != other.url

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

    hold_replies(page)
    submit(page, "Doomed")
    other.reload()
    entry = other.locator("#chats li", has_text="Replying")
    entry.hover()
    button(entry, "Delete chat").click()
    expect(page.locator(".turn")).to_have_count(0)
    expect(button(page, "Send")).to_be_enabled()
    assert stored_turns(page) == []


def test_an_answer_outlasts_a_retry_or_an_edit_that_fails(page, serve, expected_errors):
    expected_errors.append("ERR_FAILED")
    visit(page, serve())
    send(page, "Count.")
    [old] = stored_turns(page)
    page.route(CHAT, lambda route: route.fulfill(body="data: [DONE]\n\n"))
    request_of(page, button(page, "Retry").click)
    expect(page.locator(".turn .error")).to_contain_text("the old one is kept")
    assert stored_turns(page) == [old]

    page.route(CHAT, lambda route: route.abort())
    button(page, "Edit").click()
    page.get_by_label("Edited message").fill("Edited")
    request_of(page, button(page, "Resend").click)
    expect(page.locator("#chats .title")).to_have_text(["Edited", "Count."])
    page.go_back()
    expect(page.locator(".question")).to_have_text("Count.")

    feed = hold_replies(page)
    button(page, "Retry").click()
    feed("Half")
    expect(page.locator(".answer")).to_have_text("Half")
    assert old in stored_turns(page)
    page.keyboard.press("Escape")
    expect(page.locator(".ending")).to_have_text("Stopped")
    answers = {turns[0]["answer"] for turns in stored_turns(page)}
    assert answers == {old[0]["answer"], "", "Half"}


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

"""Chatting in the page, in Chromium against the real server and the tiny model."""

import re

import pytest
from page_steps import (
    CHAT,
    button,
    hold_replies,
    message_box,
    poll_now,
    request_of,
    save_screenshots,
    send,
    submit,
    visit,
)
from playwright.sync_api import expect

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
MARKUP = '<img src="/seen" onerror="window.ran = true">'
CODE = 'if a < b:\n    print("' + "long " * 30 + '")'
# "popstate" comes after the address has changed, and before "hashchange".
REDRAW_IN_MID_NAVIGATION = """async () => {
    const {store} = await import("./store.js");
    addEventListener("popstate", () => store.dispatchEvent(new Event("change")));
}"""
RECORD_LABELS = """(button) => {
    window.labels = [];
    new MutationObserver(() => labels.push(button.textContent)).observe(button, {childList: true});
}"""
MARKDOWN = f"""## Title

**Bold** {MARKUP} ![cat](https://pictures.example/cat) [run](javascript:window.ran=true)

| Name | Size |
|---|--:|
| one | 1 |

```python
{CODE}
```
"""


def test_edit_retry_and_delete_change_what_is_sent(page, serve):
    visit(page, serve())
    expect(message_box(page)).to_be_focused()
    send(page, "Count.")
    first, last = page.locator(".turn").first, page.locator(".turn").last
    expect(first.locator(".answer")).to_contain_text("one, two,")
    expect(first.locator(".ending")).to_contain_text(re.compile(r"Prefill: \d+ .* Decode: \d+ "))
    expect(first.locator(".reasoning")).to_be_hidden()
    first.get_by_text("Reasoning", exact=True).click()
    expect(first.get_by_text("Count up from one.")).to_be_visible()

    messages = send(page, "What is a clover?")["messages"]
    assert [message["role"] for message in messages] == ["user", "assistant", "user"]
    assert "one, two," in messages[1]["content"]
    assert messages[1]["reasoning_content"].strip() == "Count up from one."
    assert request_of(page, button(last, "Retry").click)["messages"] == messages

    button(first, "Edit").click()
    first.get_by_label("Edited message").fill("Count again.")
    edited = request_of(page, button(first, "Resend").click)
    assert edited["messages"] == [{"role": "user", "content": "Count again."}]
    expect(page.locator("#chats .title")).to_have_text(["Count again.", "Count."])

    page.go_back()
    expect(page.locator(".question")).to_have_text(["Count.", "What is a clover?"])
    button(first, "Delete").click()
    assert request_of(page, button(last, "Retry").click)["messages"] == messages[2:]


def test_a_redraw_does_not_undo_back_forward_or_a_link(page, serve):
    visit(page, serve("-n", "1"))
    send(page, "First")
    button(page, "New chat").click()
    send(page, "Second")
    page.evaluate(REDRAW_IN_MID_NAVIGATION)
    question = page.locator(".question")
    page.go_back()
    expect(question).to_have_text("First")
    page.go_forward()
    expect(question).to_have_text("Second")
    page.get_by_role("link", name="First").click()
    expect(question).to_have_text("First")
    page.go_back()
    expect(question).to_have_text("Second")


def test_only_changed_settings_are_sent(page, serve):
    visit(page, serve("--no-think", "--temperature", "0.3", "-n", "4"))
    thinking = page.get_by_label("Thinking")
    expect(thinking).to_be_visible()
    expect(thinking).not_to_be_checked()
    untouched = send(page, "Count.")
    assert set(untouched) == {"messages", "stream", "return_progress", "timings_per_token"}
    expect(page.locator(".ending")).to_contain_text("Cut off at the length limit")

    button(page, "New chat").click()
    page.get_by_role("button", name="Settings").click()
    expect(page.get_by_label("Temperature")).to_have_value("0.3")
    page.get_by_label("Top-k").fill("7")
    page.get_by_label("System prompt").fill("Be brief.")
    save_screenshots(page, "settings")
    button(page, "Done").click()
    # A change in the older chat leaves the other settings for new ones alone.
    page.go_back()
    expect(page.locator(".turn")).to_have_count(1)
    thinking.check()
    page.get_by_role("button", name="Settings").click()
    page.get_by_label("Temperature").fill("0.5")
    button(page, "Done").click()
    button(page, "New chat").click()
    page.reload()
    assert send(page, "Count.") == untouched | {
        "messages": [{"role": "system", "content": "Be brief."}, *untouched["messages"]],
        "top_k": 7,
        "temperature": 0.5,
        "chat_template_kwargs": {"enable_thinking": True},
    }

    props = page.request.get(page.url.split("#")[0] + "props").json()
    props["thinking"]["can_switch"] = False
    expect(thinking).to_be_visible()
    page.route("**/props", lambda route: route.fulfill(json=props))
    page.evaluate("import('./api.js').then((api) => api.server.dispatchEvent(new Event('ready')))")
    expect(thinking).to_be_hidden()
    assert "chat_template_kwargs" not in send(page, "Count.")


def test_a_reply_shows_its_own_progress_and_safe_markdown(page, serve, expected_errors):
    expected_errors.append("ERR_FAILED")
    server = serve()
    visit(page, server)
    asked = []
    page.on("request", lambda request: asked.append(request.url.removeprefix(server.url)))
    feed = hold_replies(page)
    message_box(page).fill(MARKUP)
    button(page, "Send").dblclick()
    ending, answer = page.locator(".ending"), page.locator(".answer")
    expect(ending).to_have_text("Waiting for its turn")
    feed(prompt_progress={"total": 8000, "cache": 1000, "processed": 2000, "time_ms": 500})
    expect(ending).to_have_text("Prefill: 2,000 of 8,000 tokens at 2,000 tokens/s")
    expect(page.get_by_role("progressbar")).to_have_js_property("position", 0.25)

    page.route("**/markdown", lambda route: route.abort())
    feed(MARKDOWN[:5])
    feed(MARKDOWN[5:20])
    expect(answer).to_have_text(MARKDOWN[:20])
    page.unroute_all(behavior="wait")
    poll_now(page)
    expect(answer.locator("h2")).to_have_text("Title")
    answer.locator("h2").select_text()
    feed(MARKDOWN[20:])
    expect(answer.locator("td").last).to_have_css("text-align", re.compile("right"))
    assert page.evaluate("getSelection().toString()").strip() == "Title"
    page.keyboard.press("Escape")
    expect(ending).to_have_text("Stopped")

    expect(answer.locator("pre code")).to_have_css("font-family", re.compile("monospace"))
    button(answer, "Copy").evaluate(RECORD_LABELS)
    button(answer, "Copy").click()
    page.wait_for_function("() => labels.includes('Copied')")
    assert page.evaluate("navigator.clipboard.readText()") == CODE
    expect(answer).to_contain_text(MARKUP)
    expect(page.locator(".question")).to_have_text(MARKUP)
    expect(answer.get_by_role("link")).to_have_text(["Image: cat"])
    answer.get_by_text("run", exact=True).click()
    assert page.evaluate("[document.images.length, window.ran]") == [0, None]
    assert set(asked) <= {"/status", "/props", "/markdown"}
    save_screenshots(page, "chat")


def test_an_error_lasts_as_long_as_its_cause(page, serve, expected_errors):
    expected_errors.extend(["ERR_FAILED", "status of 400"])
    visit(page, serve("--ctx", "512"))
    error, answer = page.locator(".turn .error"), page.locator(".answer")
    send(page, "Count. " * 600)
    expect(error).to_contain_text("prompt is too long")
    page.reload()
    expect(page.locator(".ending")).to_have_text("Refused, so later messages leave it out")
    assert send(page, "Count.")["messages"] == [{"role": "user", "content": "Count."}]
    button(page, "Delete").first.click()
    expect(error).to_be_empty()

    for path in ("**/status", CHAT):
        page.route(path, lambda route: route.abort())
    request_of(page, button(page, "Retry").click)
    expect(error).to_have_text("Cannot reach the server")
    expect(page.locator("#state")).to_have_text("Cannot reach the server")
    expect(answer).to_contain_text("one, two,")
    page.unroute_all(behavior="wait")
    poll_now(page)
    expect(page.locator("#state")).to_have_text("Ready")
    expect(error).to_be_empty()

    feed = hold_replies(page)
    page.route("**/status", lambda route: route.abort())
    button(page, "Retry").click()
    feed(error={"message": "the server is stopping", "code": "service_unavailable"})
    expect(error).to_have_text("the server is stopping")
    expect(page.locator("#state")).to_have_text("Cannot reach the server")
    page.unroute_all(behavior="wait")
    poll_now(page)
    expect(error).to_be_empty()


@pytest.mark.parametrize("profile", [PHONE])
def test_on_a_phone_enter_starts_a_line_and_all_fits(page, serve):
    visit(page, serve())
    feed = hold_replies(page)
    submit(page, "one")
    expect(message_box(page)).to_have_value("one\n")
    button(page, "Send").tap()
    expect(page.locator(".ending")).to_have_text("Waiting for its turn")
    feed(MARKDOWN)
    expect(page.locator(".code")).to_be_visible()
    for box in ("html", "#log", "#composer"):
        assert page.locator(box).evaluate("(box) => box.scrollWidth") <= 360
    save_screenshots(page, "phone")
    button(page, "New chat").tap()
    expect(page.locator(".turn")).to_have_count(0)
    feed("Unseen.")
    button(page, "Chats").tap()
    expect(message_box(page)).to_be_hidden()
    page.get_by_role("link", name="one Replying").tap()
    expect(page.get_by_text("Unseen.")).to_be_visible()


def test_a_fifth_reply_waits_in_the_page(page, serve):
    visit(page, serve())
    feed = hold_replies(page)
    for number in range(6):
        button(page, "New chat").click()
        submit(page, f"Chat {number}")
    expect(page.locator(".ending")).to_have_text("Waiting for its turn")
    page.keyboard.press("Escape")
    expect(page.locator(".ending")).to_have_text("Stopped")
    assert page.evaluate("begun") == 4
    feed(error={"message": "That ends the fourth."})
    page.wait_for_function("() => begun === 5")
    feed("At last.")
    page.get_by_role("link", name="Chat 4 Replying").click()
    expect(page.locator(".answer")).to_have_text("At last.")

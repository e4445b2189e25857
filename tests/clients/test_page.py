"""The page at `/`, driven in Chromium against the real server and the tiny model."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

CHAT = "**/v1/chat/completions"
MARKUP = '<img src=x onerror="window.ran = true"><b>bold</b>'
PATIENCE_MS = 60_000
BROWSER_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
]

# Reads the middle of each cell back into the status's form, by the colours in the map's legend.
READ_MAP = """(canvas, [layers, experts]) => {
    const colour = (name) => getComputedStyle(document.querySelector(name)).backgroundColor;
    const marks = {[colour(".swatch.on-gpu")]: "1", [colour(".swatch.in-ram")]: "0"};
    const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return Array.from({length: layers}, (_, layer) => Array.from({length: experts}, (_, expert) => {
        const x = Math.floor((expert + 0.5) * canvas.width / experts);
        const y = Math.floor((layer + 0.5) * canvas.height / layers);
        const at = 4 * (y * canvas.width + x);
        return marks[`rgb(${data.slice(at, at + 3).join(", ")})`] ?? "?";
    }).join(""));
}"""

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def expected_errors():
    """Pieces of the console errors that a test provokes. Any other error fails it."""
    return []


@pytest.fixture
def page(browser, serve, expected_errors):
    # Depending on `serve` closes the page first, so it never polls a server that has stopped.
    page = browser.new_page(viewport={"width": 1360, "height": 900})
    page.set_default_timeout(PATIENCE_MS)
    errors = []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    yield page
    page.close()
    assert [error for error in errors if not any(part in error for part in expected_errors)] == []


def visit(page, server):
    page.goto(server.url)
    expect(page.locator("#state")).to_have_text("Ready")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def send(page, text):
    """Sends a message and returns the body of the request."""
    page.get_by_role("textbox", name="Message").fill(text)
    with page.expect_request(CHAT) as sent:
        page.get_by_role("textbox", name="Message").press("Enter")
    return sent.value.post_data_json


def finished_turn(page):
    turn = page.locator(".turn").last
    expect(turn.locator(".ending")).not_to_be_empty()
    return turn


def event_stream(*chunks):
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"


def reply_with(page, delta):
    """Answers in the model's place, as if at the length limit."""
    body = event_stream({"choices": [{"delta": delta, "finish_reason": "length"}]})
    page.route(CHAT, lambda route: route.fulfill(content_type="text/event-stream", body=body))


def settled_status(page):
    """Returns a status that the page fetched with the server idle, once the page shows it."""
    expect(page.locator("#state")).to_have_text("Ready")
    with page.expect_response("**/status") as polled:
        pass
    status = polled.value.json()
    page.route("**/status", lambda route: route.fulfill(json=status))
    # The page polls again only after it has drawn the last answer.
    with page.expect_request("**/status"):
        pass
    return status


def shown_number(page, selector):
    return float(re.sub("[,%]", "", page.locator(selector).inner_text()))


def save_screenshot(page, name):
    if folder := os.environ.get("LODGER_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)


def test_chat_streams_and_sends_the_first_turn_back(page, serve):
    visit(page, serve())
    first = send(page, "Count.")
    assert first["stream"]
    assert first["chat_template_kwargs"] == {"enable_thinking": True}
    turn = finished_turn(page)
    expect(turn.locator(".answer")).to_have_text(re.compile(r"^\s*one, two,"))
    expect(turn.locator(".ending")).to_contain_text(re.compile(r"\d+ read .* \d+ written"))
    expect(turn.locator(".reasoning")).to_be_hidden()
    turn.get_by_text("Reasoning", exact=True).click()
    expect(turn.locator(".reasoning")).to_be_visible()
    expect(turn.locator(".reasoning")).to_have_text("Count up from one.")
    reply = {
        "role": "assistant",
        "content": turn.locator(".answer").text_content(),
        "reasoning_content": turn.locator(".reasoning").text_content(),
    }

    assert send(page, "What is a clover?")["messages"] == [
        {"role": "user", "content": "Count."},
        reply,
        {"role": "user", "content": "What is a clover?"},
    ]
    expect(finished_turn(page).locator(".answer")).not_to_be_empty()
    expect(page.locator(".turn")).to_have_count(2)


def test_new_chat_forgets_and_thinking_switches_off(page, serve):
    visit(page, serve())
    reply_with(page, {"content": "Hello"})
    send(page, "First")
    expect(finished_turn(page)).to_contain_text("Cut off at the length limit.")
    press(page, "New chat")
    expect(page.locator(".turn")).to_have_count(0)
    page.get_by_role("switch", name="Thinking").uncheck()
    request = send(page, "Second")
    assert request["messages"] == [{"role": "user", "content": "Second"}]
    assert request["chat_template_kwargs"] == {"enable_thinking": False}


def test_shift_enter_and_composition_do_not_send(page, serve):
    visit(page, serve())
    message = page.get_by_role("textbox", name="Message")
    message.press_sequentially("one")
    message.press("Shift+Enter")
    message.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    expect(message).to_have_value("one\n")
    expect(page.locator(".turn")).to_have_count(0)


def test_markup_stays_text(page, serve):
    visit(page, serve())
    reply_with(page, {"reasoning_content": MARKUP, "content": MARKUP})
    send(page, MARKUP)
    turn = finished_turn(page)
    for part in (".question", ".reasoning", ".answer"):
        expect(turn.locator(part)).to_have_text(MARKUP)
    expect(turn.locator("img, b")).to_have_count(0)
    assert page.evaluate("window.ran") is None


@pytest.mark.parametrize("streamed", [False, True])
def test_a_failed_send_keeps_the_text(page, serve, expected_errors, streamed):
    expected_errors.append("status of 400")
    visit(page, serve())
    error = {"error": {"message": f"Too long: {MARKUP}"}}
    answer = {"body": event_stream(error)} if streamed else {"status": 400, "json": error}
    page.route(CHAT, lambda route: route.fulfill(**answer))
    send(page, "Count.")
    expect(page.locator("#chat-error")).to_have_text(error["error"]["message"])
    expect(page.get_by_role("textbox", name="Message")).to_have_value("Count.")
    expect(page.locator(".turn")).to_have_count(0)


def test_stop_aborts_the_request(page, serve):
    visit(page, serve())
    page.route(CHAT, lambda route: None)
    send(page, "Count.")
    with page.expect_event("requestfailed"):
        press(page, "Stop")
    expect(page.get_by_role("textbox", name="Message")).to_have_value("Count.")
    expect(page.locator("#chat-error")).to_be_empty()


def test_bars_speed_hit_rate_and_map_follow_the_status(page, serve):
    visit(page, serve("--cached-experts", "40", gpu=True))
    send(page, "What is a clover?")
    expect(finished_turn(page).locator(".reasoning")).to_have_text("It is a plant.")
    status = settled_status(page)

    assert shown_number(page, "#prefill-speed") == pytest.approx(status["prefill_tps"], abs=0.51)
    assert shown_number(page, "#decode-speed") == pytest.approx(status["decode_tps"], abs=0.051)
    hit_percentage = 100 * status["cache_hit_rate"]
    assert shown_number(page, "#hit-rate") == pytest.approx(hit_percentage, abs=0.51)

    for device, view in zip(status["plan"]["devices"], page.locator(".device").all(), strict=True):
        expect(view.locator("h3")).to_have_text(device["name"])
        expect(view.locator(".label")).to_have_text([part["label"] for part in device["parts"]])
        widths = [segment.bounding_box()["width"] for segment in view.locator(".bar span").all()]
        shares = [part["bytes"] / device["capacity"] for part in device["parts"]]
        assert [width / sum(widths) for width in widths] == pytest.approx(shares, abs=0.03)

    held = "".join(status["experts"]).count("1")
    assert 0 < held <= 40
    expect(page.locator("#map-summary")).to_have_text(f"{held} of 128 experts are on the GPU.")
    assert page.locator("#map").evaluate(READ_MAP, [8, 16]) == status["experts"]
    save_screenshot(page, "page-light")
    page.emulate_media(color_scheme="dark")
    save_screenshot(page, "page-dark")
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    save_screenshot(page, "page-narrow")


def test_reading_progress_and_the_queue_are_shown(page, serve):
    server = serve()
    status = page.request.get(f"{server.url}/status").json()
    status |= {"state": "reading", "queued": 2, "reading": {"done": 4096, "total": 20000}}
    page.route("**/status", lambda route: route.fulfill(json=status))
    page.goto(server.url)
    expect(page.locator("#state")).to_have_text("Prefill, 2 waiting")
    progress = page.get_by_role("progressbar", name="4,096 of 20,000 tokens")
    expect(progress).to_have_js_property("position", 4096 / 20000)


def test_without_a_card_a_message_replaces_the_map(page, serve):
    visit(page, serve())
    expect(page.locator("#map-summary")).to_contain_text("No GPU is in use")
    expect(page.locator("#map")).to_be_hidden()


def test_unload_empties_the_card_until_the_next_message(page, serve):
    visit(page, serve("--cached-experts", "40", gpu=True))
    press(page, "Unload")
    expect(page.locator("#state")).to_have_text("Unloaded")
    expect(page.locator("#map-summary")).to_contain_text("The model is unloaded.")
    expect(page.locator("#map")).to_be_hidden()
    send(page, "Count.")
    expect(finished_turn(page).locator(".answer")).to_contain_text("one, two,")
    expect(page.locator("#map")).to_be_visible()


def test_a_lost_server_is_shown_until_it_returns(page, serve, expected_errors):
    expected_errors.append("ERR_FAILED")
    visit(page, serve())
    page.route("**/status", lambda route: route.abort())
    expect(page.locator("#state")).to_have_text("Cannot reach the server")
    page.unroute("**/status")
    expect(page.locator("#state")).to_have_text("Ready")


def test_the_key_is_asked_for_and_remembered(page, serve, expected_errors):
    expected_errors.append("status of 401")
    page.goto(serve("--api-key", "k").url)
    expect(page.get_by_text("This server needs a key.")).to_be_visible()
    page.get_by_label("API key").fill("wrong")
    press(page, "Use key")
    expect(page.get_by_text("That key was refused.")).to_be_visible()
    page.get_by_label("API key").fill("k")
    press(page, "Use key")
    expect(page.locator("#state")).to_have_text("Ready")

    page.reload()
    send(page, "Count.")
    expect(finished_turn(page).locator(".answer")).to_contain_text("one, two,")
    expect(page.get_by_label("API key")).to_be_hidden()

"""What the page shows of the server: its key, speeds, memory and experts."""

import random
import re

import pytest
from page_steps import button, message_box, poll_now, save_screenshots, send, visit
from playwright.sync_api import expect

# Reads the middle of each cell back into the status's form, by the colours in the map's legend.
READ_MAP = """(canvas, [layers, experts]) => {
    const colour = (name) => getComputedStyle(document.querySelector(name)).backgroundColor;
    const marks = {[colour(".swatch.on-gpu")]: "1", [colour(".swatch.in-ram")]: "0"};
    const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return Array.from({length: layers}, (_, layer) => Array.from({length: experts}, (_, expert) => {
        const x = Math.floor((layer + 0.5) * canvas.width / layers);
        const y = Math.floor((expert + 0.5) * canvas.height / experts);
        const at = 4 * (y * canvas.width + x);
        return marks[`rgb(${data.slice(at, at + 3).join(", ")})`] ?? "?";
    }).join(""));
}"""


# A success arrives after a later request's refusal. Says what has the focus then.
OVERTAKE = """async () => {
    const api = await import("./api.js");
    const [original, held] = [fetch, Promise.withResolvers()];
    window.fetch = () => held.promise;
    const earlier = api.fetchProps();
    window.fetch = original;
    await api.fetchStatus().catch(() => {});
    held.resolve(Response.json({}));
    await earlier;
    return document.activeElement.id;
}"""


def show_status(page, status):
    """Answers in the server's place, and waits until the page has drawn that."""
    page.route("**/status", lambda route: route.fulfill(json=status | {"model": "frozen"}))
    poll_now(page)
    expect(page.locator("#model")).to_have_text("frozen")


def shown_number(page, selector):
    return float(re.sub("[,%]", "", page.locator(selector).inner_text()))


def test_the_panel_follows_the_status_and_an_unload(page, serve):
    server = serve("--cached-experts", "40", "-n", "8", gpu=True)
    visit(page, server)
    send(page, "What is a clover?")
    expect(button(page, "Unload")).to_be_enabled()
    status = page.request.get(f"{server.url}/status").json()
    show_status(page, status)

    assert shown_number(page, "#prefill-speed") == pytest.approx(status["prefill_tps"], abs=0.51)
    assert shown_number(page, "#decode-speed") == pytest.approx(status["decode_tps"], abs=0.051)
    hit_percentage = 100 * status["cache_hit_rate"]
    assert shown_number(page, "#hit-rate") == pytest.approx(hit_percentage, abs=0.51)
    assert page.locator("#map").evaluate(READ_MAP, [8, 16]) == status["experts"]

    page.get_by_label("Explain").check()
    for device, view in zip(status["plan"]["devices"], page.locator(".device").all(), strict=True):
        expect(view.locator("h3")).to_have_text(device["name"])
        expect(view.locator(".label")).to_have_text([part["label"] for part in device["parts"]])
        expect(view.locator(".meaning:visible:not(:empty)")).to_have_count(len(device["parts"]))
        widths = [segment.bounding_box()["width"] for segment in view.locator(".bar span").all()]
        shares = [part["bytes"] / device["capacity"] for part in device["parts"]]
        assert [width / sum(widths) for width in widths] == pytest.approx(shares, abs=0.04)
    save_screenshots(page, "status")

    page.unroute_all(behavior="wait")
    button(page, "Unload").click()
    expect(page.locator("#state")).to_have_text("Unloaded")
    expect(page.locator("#devices")).not_to_contain_text("Dense weights")
    expect(page.locator("#map")).to_be_hidden()


def test_a_full_size_map_is_exact_on_a_desktop_and_a_phone(page, serve):
    server = serve()
    visit(page, server)
    expect(page.locator("#map-summary")).to_contain_text("No GPU is in use")
    chance = random.Random(1)
    experts = ["".join(chance.choices("01", [3, 1], k=256)) for _ in range(40)]
    status = page.request.get(f"{server.url}/status").json()
    show_status(page, status | {"experts": experts, "state": "writing", "running": 3, "queued": 2})
    expect(page.locator("#state")).to_have_text("Decode, 3 replies, 2 waiting")
    held = "".join(experts).count("1")
    expect(page.locator("#map-summary")).to_have_text(f"{held:,} of 10,240 experts are on the GPU.")
    expect(page.locator("#expert-axis span")).to_have_text([str(at) for at in range(0, 256, 32)])

    canvas = page.locator("#map")
    for width in (1360, 360):
        page.set_viewport_size({"width": width, "height": 900})
        if width == 360:
            expect(canvas).to_be_hidden()
            button(page, "Server").click()
        page.wait_for_function("() => Math.abs(map.width - map.clientWidth) < 1")
        assert canvas.evaluate(READ_MAP, [40, 256]) == experts
        box = canvas.bounding_box()
        assert box["x"] + box["width"] <= width
        canvas.hover(position={"x": box["width"] * 30.5 / 40, "y": box["height"] * 200.5 / 256})
        place = "on the GPU" if experts[30][200] == "1" else "in RAM"
        expect(page.locator("#map-readout")).to_contain_text(f"Layer 30, expert 200: {place}")
        save_screenshots(page, f"map-{width}")


def test_an_overtaken_answer_leaves_the_key_form_alone(page, serve, expected_errors):
    expected_errors.append("status of 401")
    page.goto(serve("--api-key", "sesame").url)
    page.get_by_label("API key").fill("ses")
    assert page.evaluate(OVERTAKE) == "key"


def test_the_key_is_asked_for_only_while_it_is_needed(page, serve, expected_errors):
    expected_errors.append("status of 401")
    server = serve("--api-key", "sesame")
    page.goto(server.url)
    expect(page.get_by_text("This server needs a key.")).to_be_visible()
    expect(message_box(page)).to_be_focused()
    page.get_by_label("API key").fill("wrong")
    button(page, "Use key").click()
    expect(page.get_by_text("That key was refused.")).to_be_visible()
    assert page.request.post(f"{server.url}/markdown", data={"texts": []}).status == 401

    # As if it had been started again without a key.
    right = {"Authorization": "Bearer sesame"}
    page.route("**/*", lambda route: route.continue_(headers=right))
    poll_now(page)
    expect(page.get_by_label("API key")).to_be_hidden()
    page.unroute_all(behavior="wait")
    poll_now(page)

    page.get_by_label("API key").fill("sesame")
    button(page, "Use key").click()
    page.reload()
    send(page, "Count.")
    expect(page.locator(".answer p").first).to_contain_text("one, two,")
    assert "sesame" not in page.evaluate("JSON.stringify(localStorage)")

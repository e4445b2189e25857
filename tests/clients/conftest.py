"""Starts `lodger serve` on the tiny Clover, for clients that others wrote, and Chromium."""

import json
import os
import shlex
import shutil
import struct
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[2]
MODEL = ROOT / "tests/fixtures/clover-tiny/model.gguf"
BUILT_IN_TEMPLATE = ROOT / "chat/src/template/built_in.jinja"
# Without the model's usual penalties, it recites what it knows.
OPTIONS = shlex.split("--port 0 --json --ram 8 --threads 1 --presence-penalty 0 --repeat-penalty 1")
PATIENCE_MS = 60_000
BROWSER_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture
def serve(tmp_path):
    """Gives a function that starts a server, and returns what it announced."""
    processes = []

    def start(*arguments, gpu=False, model=MODEL):
        environment = {"LODGER_HOME": str(tmp_path / "lodger"), "LODGER_SELF_CHECK": "off"}
        if gpu:
            environment["LD_LIBRARY_PATH"] = os.environ["LODGER_TEST_CUDA_SIM"]
        else:
            arguments += ("--gpu", "none")
        command = [os.environ["LODGER_TEST_BINARY"], "serve", model, *OPTIONS, *arguments]
        processes.append(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE))
        return SimpleNamespace(**json.loads(processes[-1].stdout.readline()))

    yield start
    for process in processes:
        process.terminate()
        process.communicate()
    assert all(process.returncode == 0 for process in processes)


@pytest.fixture
def roomy_model(tmp_path):
    """The tiny Clover with a limit of 128k, which agents will accept."""
    key = b".context_length" + struct.pack("<I", 4)
    short, long = (key + struct.pack("<I", limit) for limit in (4096, 131072))
    path = tmp_path / "roomy.gguf"
    path.write_bytes(MODEL.read_bytes().replace(short, long, 1))
    return path


@pytest.fixture
def template(tmp_path):
    """Gives the options for the built-in template, with some Jinja put before it."""

    def options(preamble):
        path = tmp_path / "template.jinja"
        path.write_text(preamble + BUILT_IN_TEMPLATE.read_text())
        return "--chat-template-file", path

    return options


@pytest.fixture
def server(serve, template):
    """A server with the key `sesame`. The model calls a tool only if the prompt lists none."""
    return serve(*template("{%- set tools = none -%}"), "--api-key", "sesame", "--ctx", "512")


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on PATH"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def expected_errors():
    """Pieces of the console errors that a test provokes. Any other error fails it."""
    return []


@pytest.fixture
def profile():
    """Options for the browser's context. A test may replace them with a parameter."""
    return {"viewport": {"width": 1360, "height": 900}}


@pytest.fixture
def page(browser, profile, serve, expected_errors):
    # Depending on `serve` closes the page first, so it never polls a server that has stopped.
    context = browser.new_context(**profile, permissions=["clipboard-read", "clipboard-write"])
    context.set_default_timeout(PATIENCE_MS)
    errors = []
    context.on("console", lambda message: message.type == "error" and errors.append(message.text))
    context.on("weberror", lambda error: errors.append(str(error.error)))
    context.on("dialog", lambda dialog: dialog.accept())
    yield context.new_page()
    context.close()
    assert [error for error in errors if not any(part in error for part in expected_errors)] == []

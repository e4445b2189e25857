"""Codex and Claude Code, started by the very lines that the server prints."""

import os
import subprocess

import pytest

pytestmark = pytest.mark.skipif(
    "LODGER_TEST_AGENTS" not in os.environ, reason="`.ci/clients --agents` runs the agents"
)

# The tiny model knows only its four prompts. This asks it for a call, and to count once the agent
# has answered that.
ONE_CALL = """{%- set tools = none -%}
{%- set answered = messages | selectattr("role", "equalto", "tool") | list -%}
{%- set messages = [{"role": "user", "content": "Count." if answered else "Weather in Oslo?"}] -%}
"""
QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
}
ONE_TURN = {
    "Claude Code": "-p Go.",
    "Codex": "-c check_for_update_on_startup=false -c analytics.enabled=false "
    "-c feedback.enabled=false exec --skip-git-repo-check Go.",
}


@pytest.mark.parametrize("agent", ONE_TURN)
def test_an_agent_completes_a_turn_with_a_call_in_it(agent, serve, template, roomy_model, tmp_path):
    with open("/proc/net/route") as routes:
        assert len(routes.readlines()) <= 1, "the agents must have loopback alone"
    server = serve(*template(ONE_CALL), "--api-key", "made-up", model=roomy_model)
    home = tmp_path / "home"
    home.mkdir()
    [line] = server.agents[agent]
    finished = subprocess.run(
        ["sh", "-c", f"{line.replace('YOUR_KEY', 'made-up')} {ONE_TURN[agent]}"],
        env={"HOME": str(home), "PATH": os.environ["LODGER_TEST_AGENTS"], **QUIET},
        cwd=home,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert finished.returncode == 0, finished
    assert finished.stdout.strip().endswith("eleven, twelve."), finished

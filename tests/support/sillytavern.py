"""Real SillyTavern in Chromium, chatting with `rolecast serve`.

SillyTavern calls home, so `chat_in_sillytavern` runs this file in a network namespace that has only
loopback, together with the endpoint and the browser.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from playwright.sync_api import sync_playwright

PROGRAMS = ("node", "chromium", "unshare", "ip")
_PORT = 8000
_TIMEOUT_SECONDS = 300
_CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
_CONTEXT = "SillyTavern.getContext()"


def chat_in_sillytavern(package, job_file, card_file, *turns):
    """Import the card and say the turns. Returns what SillyTavern showed, sent and received."""
    command = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"']
    command += ["sh", sys.executable, __file__, package, job_file, card_file, *turns]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def _main(package, job_file, card_file, *turns):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    folder = Path(job_file).parent / "sillytavern"
    with ExitStack() as stack:

        def start(*command, **options):
            process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process

        rolecast = Path(sys.executable).with_name("rolecast")
        endpoint = start(rolecast, "serve", job_file, "--student", "small-base", "--port", "0")
        _prepare_data(Path(package), folder)
        tavern = start(
            *("node", f"{package}/server.js", f"--port={_PORT}", "--browserLaunchEnabled=false"),
            *(f"--dataRoot={folder}", f"--configPath={folder / 'config.yaml'}"),
            env=os.environ | {"HOME": str(folder), "SILLYTAVERN_WHITELISTDOCKERHOSTS": "false"},
        )
        assert any("is listening" in line for line in tavern.stdout), "SillyTavern did not start"
        url = endpoint.stdout.readline().strip()
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = chromium.launch(executable_path=shutil.which("chromium"), args=_CHROMIUM_FLAGS)
        page = browser.new_page(reduced_motion="reduce")
        page.set_default_timeout(_TIMEOUT_SECONDS * 1000)
        stack.callback(page.screenshot, path=folder / "last.png")
        print(json.dumps(_chat(page, url, card_file, turns)))


def _prepare_data(package, folder):
    """Skip the first visit's questions, and keep the front end's build, which takes a minute."""
    settings = json.loads((package / "default/content/settings.json").read_text())
    settings |= {"firstRun": False, "main_api": "openai"}
    settings["oai_settings"] |= {"chat_completion_source": "custom", "openai_max_tokens": 24}
    no_tags = 2
    settings["power_user"] |= {"tag_import_setting": no_tags, "fast_ui_mode": True}
    (folder / "default-user").mkdir(parents=True)
    (folder / "default-user/settings.json").write_text(json.dumps(settings))
    (package / "_webpack").mkdir(exist_ok=True)
    (folder / "_webpack").symlink_to(package / "_webpack")


def _chat(page, url, card_file, turns):
    def wait_until(condition):
        page.wait_for_function(condition, polling=500)

    page.goto(f"http://127.0.0.1:{_PORT}")
    wait_until(f"window.SillyTavern && {_CONTEXT}.characters.length && {_CONTEXT}.chat.length")
    page.click("#sys-settings-button .drawer-toggle")
    page.fill("#custom_api_url_text", url)
    page.click("#api_button_openai")
    # A custom source counts as connected before it has listed its models.
    page.wait_for_selector("#model_custom_select option:not([value=''])", state="attached")
    models = page.locator("#model_custom_select option").evaluate_all(
        "all => all.map(o => o.value)"
    )
    [name] = filter(None, models)
    page.select_option("#model_custom_select", name)

    page.click("#rightNavDrawerIcon")
    page.set_input_files("#character_import_file", card_file)
    page.locator(".character_select", has_text=name).click()
    # It asks whether to import the card's lorebook.
    page.locator("dialog[open] .popup-button-ok").click()
    page.wait_for_selector("#world_popup_entries_list .world_entry")
    greeting = page.text_content("#chat .mes .mes_text").strip()

    requests, streams = [], []
    for number, turn in enumerate(turns, 1):
        page.fill("#send_textarea", turn)
        with page.expect_response("**/chat-completions/generate") as generation:
            page.press("#send_textarea", "Enter")
        wait_until(
            f"{_CONTEXT}.chat.length == {2 * number + 1} && !document.body.dataset.generating"
        )
        requests.append(generation.value.request.post_data_json)
        streams.append(generation.value.text())
    chat = page.evaluate(f"{_CONTEXT}.chat.map(message => message.mes)")
    return {"model": name, "chat": [greeting, *chat[1:]], "requests": requests, "streams": streams}


if __name__ == "__main__":
    _main(*sys.argv[1:])

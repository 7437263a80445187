"""The explorer and results in real JupyterLab, in Chromium. Set BERTQA_SCREENSHOTS to a folder to get pictures."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.hub

HOSTILE = "<script>window.hit=1</script> <img src=x onerror=window.hit=1> $5 and $6"
CELLS = {
    "explore": "import bertqa\nbertqa.explore()",
    "result": f"import bertqa\ndoc = bertqa.Document({HOSTILE + ' are the fees.'!r}, source='$7 <b> $8')\n"
    "bertqa.answer(doc, 'What are the fees? $1 or $2', allow_no_answer=False)",
}
expect.set_options(timeout=45_000)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A function that opens one of the notebooks and runs its cell."""
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on PATH")
    root, token = tmp_path_factory.mktemp("lab"), secrets.token_hex()
    for name, source in CELLS.items():
        metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        nbformat.write(
            nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)], metadata=metadata),
            root / f"{name}.ipynb",
        )
    settings = root / "config/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false", "checkForUpdates": false}')
    (settings / "themes.jupyterlab-settings").write_text('{"adaptive-theme": true}')
    flags = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--expose-app-in-browser",
        "--LabApp.extension_manager=readonly",
    ]
    folders = {f"JUPYTER_{name.upper()}_DIR": str(root / name) for name in ("config", "runtime")}
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *flags, f"--IdentityProvider.token={token}"],
        cwd=root,
        env=os.environ | folders,
    )
    try:
        for _ in range(600):
            if found := [path for path in root.glob("runtime/jpserver-*.json") if path.stat().st_size]:
                break
            time.sleep(0.1)
        url = json.loads(found[0].read_text())["url"]
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium)

            def open_and_run(name):
                page = browser.new_page(viewport={"width": 1200, "height": 1000}, device_scale_factor=1.5)
                page.route(lambda address: not address.startswith(url), lambda route: route.abort())  # No network.
                page.goto(f"{url}doc/tree/{name}.ipynb?token={token}&reset")
                page.wait_for_function(
                    "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'",
                    timeout=90_000,
                )
                page.evaluate(
                    "jupyterapp.commands.execute('application:toggle-left-area')"
                    if page.locator(".jp-FileBrowser").is_visible()
                    else "0"
                )
                page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
                return page

            yield open_and_run
            browser.close()
    finally:
        server.terminate()
        server.wait(60)


def is_scrolled_into_view(mark):
    mark.page.wait_for_timeout(700)
    box, pane = mark.bounding_box(), mark.page.locator(".bertqa-page").bounding_box()
    return pane["y"] <= box["y"] <= pane["y"] + pane["height"] - 10


def screenshots(page, name, selector):
    if folder := os.environ.get("BERTQA_SCREENSHOTS"):
        for label, scheme, width in (("dark", "dark", 1200), ("narrow", "light", 520), ("light", "light", 1200)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 1400})
            page.wait_for_timeout(2500)
            page.locator(selector).screenshot(path=Path(folder, f"{name}-{label}.png"))


def test_the_explorer_as_a_user_drives_it(lab):
    page = lab("explore")
    explorer, mark = page.locator(".bertqa-explorer"), page.locator(".bertqa-page mark")
    question, choices = page.locator(".bertqa-question input"), page.locator(".bertqa-explorer select[size]")
    expect(mark).to_have_text("Northgate Works")
    assert is_scrolled_into_view(mark)
    screenshots(page, "explorer", ".bertqa-explorer")

    question.fill("")
    question.press_sequentially("How tall is the tower?")
    question.press("Enter")
    expect(mark).to_contain_text("38 metres")
    assert is_scrolled_into_view(mark)

    second = choices.locator("option").nth(1).text_content().split(maxsplit=1)[1]
    choices.press("ArrowDown")
    expect(mark).to_contain_text(second.rstrip("\u2026"))
    assert is_scrolled_into_view(mark)

    name = "<img src=x onerror=window.hit=1> $5 and $6.txt"
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload").last.click()
    chooser.value.set_files(
        {"name": name, "mimeType": "text/plain", "buffer": f"{HOSTILE}. The tower is 12 feet tall.".encode()}
    )
    expect(mark).to_contain_text("12 feet")
    question.fill(f"How tall? {HOSTILE}")
    question.press("Enter")
    for text in (f"How tall? {HOSTILE}", f"{HOSTILE}. The tower", name, "read 1 of 1"):
        expect(explorer).to_contain_text(text)
    assert page.evaluate("window.hit") is None
    assert explorer.locator("img, script, mjx-container").count() == 0

    page.get_by_placeholder("Path of a file").fill("absent.pdf")
    page.get_by_placeholder("Path of a file").press("Enter")
    expect(page.locator(".bertqa-error")).to_contain_text("absent.pdf")
    expect(mark).to_have_count(0)
    question.fill("What colour is the gate?")
    page.get_by_placeholder("Or paste text").fill("The gate is red.")
    expect(mark).to_have_text("red")


def test_a_result_shows_text_as_typed(lab):
    page = lab("result")
    card = page.locator(".bertqa")
    expect(card.locator("mark")).to_be_visible()
    page.wait_for_timeout(2000)  # MathJax runs after the output appears.
    for text in (HOSTILE, "$1 or $2", "$7 <b> $8"):
        expect(card).to_contain_text(text)
    assert page.evaluate("window.hit") is None
    assert card.locator("img, script, mjx-container").count() == 0
    screenshots(page, "result", ".bertqa")

"""Takes the quiz of docs/ship.md in headless Chromium. Argument: its folder."""

import shutil
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

from playwright.sync_api import expect, sync_playwright

folder = Path(sys.argv[1])
server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
Thread(target=server.serve_forever, daemon=True).start()

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page, errors = browser.new_page(), []
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.goto(f"http://127.0.0.1:{server.server_port}/")
    bank = page.evaluate("import('./questions.js').then((module) => module.questions)")
    bank = {f"{question['item']} =": question for question in bank}

    def knowledge(answers):
        expect(page.locator("meter")).to_have_count(5)
        expect(page.locator("#count")).to_have_text(str(answers))
        return page.locator("meter").evaluate_all("(all) => all.map((meter) => meter.value)")

    def take(count, error):
        asked = []
        for _ in range(count):
            asked.append(page.inner_text("#question"))
            page.fill("#reply", str(bank[asked[-1]]["solution"] + error))
            page.press("#reply", "Enter")
        assert len(set(asked)) == count
        return asked

    def mean(values):
        return sum(values) / len(values)

    start = knowledge(0)
    page.context.set_offline(True)
    after_wrong = take(12, error=1)
    assert mean(knowledge(12)) < mean(start) - 0.1
    page.click("#reset")
    after_right = take(12, error=0)
    learned = knowledge(12)
    assert mean(learned) > mean(start) + 0.1
    assert after_right[0] == after_wrong[0] and after_right != after_wrong

    # The time of the questions moves on, and so their chances do a little.
    page.context.set_offline(False)
    page.reload()
    assert abs(mean(knowledge(12)) - mean(learned)) < 0.03

    # A state that the model refuses is replaced by replaying the answers.
    page.evaluate("""() => {
        const stored = JSON.parse(localStorage["arithmetic-quiz"]);
        localStorage["arithmetic-quiz"] = JSON.stringify({ ...stored, state: "AAAA" });
    }""")
    page.reload()
    assert abs(mean(knowledge(12)) - mean(learned)) < 0.03
    assert errors == [], errors

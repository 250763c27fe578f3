"""A review served from a thread of this process, and its page in Chromium."""

import threading
from contextlib import ExitStack

import pytest
import uvicorn
from selenium.common import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from ehrtool.annotate import ReviewOptions, open_review
from ehrtool.web.listening import create_listener
from ehrtool.web.review.application import create_review_application

TIMEOUT_SECONDS = 60
POLL_SECONDS = 0.05
# Returns the viewport position of the left or right edge of the character at a code point offset.
LOCATE_CHARACTER = """
const node = document.querySelector(".text").firstChild;
const [range, characters] = [new Range(), [...node.data]];
range.setStart(node, characters.slice(0, arguments[0]).join("").length);
range.setEnd(node, characters.slice(0, arguments[0] + 1).join("").length);
const box = range.getBoundingClientRect();
return [box.x + arguments[1] * box.width, box.y + box.height / 2];
"""


class ReviewPage:
    """The page of `session`'s server. While `is_down`, a gateway answers 502 in its place."""

    def __init__(self, browser, session, stack):
        self.browser, self.session, self.is_down = browser, session, False
        application = create_review_application(session)

        async def handle_request(scope, receive, send):
            if not (self.is_down and scope["path"].startswith("/api/")):
                return await application(scope, receive, send)
            await send({"type": "http.response.start", "status": 502})
            await send({"type": "http.response.body"})

        listener = stack.enter_context(create_listener("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        config = uvicorn.Config(handle_request, lifespan="off", ws="none", log_config=None)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        stack.callback(thread.join, TIMEOUT_SECONDS)
        stack.callback(setattr, server, "should_exit", True)

    def open_link(self, user, selector=".text"):
        self.browser.get("about:blank")
        self.browser.get(f"{self.url}#{self.session.tokens.get(user, user)}")
        self.wait_for_text(selector)

    def wait_for_text(self, selector, text=""):
        script = "return document.querySelector(arguments[0])?.textContent.includes(arguments[1])"
        wait = WebDriverWait(self.browser, TIMEOUT_SECONDS, POLL_SECONDS)
        wait.until(
            lambda browser: browser.execute_script(script, selector, text), f"{selector}: {text}"
        )

    def click_element(self, selector):
        errors = NoSuchElementException, StaleElementReferenceException
        wait = WebDriverWait(self.browser, TIMEOUT_SECONDS, POLL_SECONDS, errors)
        wait.until(lambda b: b.find_element("css selector", selector).click() is None, selector)

    def press_keys(self, *keys, shift=False):
        actions = ActionChains(self.browser)
        if shift:
            actions.key_down(Keys.SHIFT).send_keys(*keys).key_up(Keys.SHIFT).perform()
        else:
            actions.send_keys(*keys).perform()

    def drag_mouse(self, start, end, button=0):
        """Drag between two pairs of an offset and a fraction of that character's width."""
        actions = ActionChains(self.browser, duration=0)
        pointer = actions.w3c_actions.pointer_action
        source, target = (self.browser.execute_script(LOCATE_CHARACTER, *p) for p in (start, end))
        pointer.move_to_location(*source).pointer_down(button)
        pointer.move_to_location(*target).pointer_up(button)
        actions.perform()

    def select_range(self, start, end):
        self.drag_mouse((start, 0.3), (end - 1, 0.8))

    def load_saved(self, key="spans"):
        """Return the mentions and labels that the newest edit saved, once the page says so."""
        self.wait_for_text("#save-state.saved")
        with self.session.state.transaction() as transaction:
            [annotation] = transaction.list_annotations("revision ORDER BY time DESC LIMIT 1")
            text = transaction.get_task(annotation.task_id).text
        return [(text[span.start : span.end], span.label) for span in getattr(annotation, key)]


@pytest.fixture
def serve_page(browser):
    """Return a function that serves the review of `notes`. The page must log no script error."""
    with ExitStack() as stack:

        def create_page(*annotators, **options):
            review = open_review("notes", ReviewOptions(annotators=annotators, **options))
            return ReviewPage(browser, stack.enter_context(review), stack)

        browser.get_log("browser")
        yield create_page
        # A later server may get the same port, and so the same storage and language.
        browser.execute_script("localStorage.clear(); sessionStorage.clear()")
        browser.get("about:blank")
        assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []
